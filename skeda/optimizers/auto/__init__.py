"""AutoEDA: the choice of a method, and the methods."""
