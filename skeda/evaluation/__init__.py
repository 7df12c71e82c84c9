"""Calling the objective, here or on workers. Nothing in this package knows an optimizer."""
