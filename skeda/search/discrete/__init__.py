"""The search of finite alphabets: a pyramid, mutation, and an additive model learned exactly."""
