"""The search of finite alphabets: three parts, and what shares the budget among them."""
