"""The base class, the loop and the named algorithms. Users import them from `skeda`."""
