"""A trust region on models of the value and of every constraint."""
