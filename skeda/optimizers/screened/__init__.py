"""ScreenedEDA: its candidates, its surrogate, and the search that joins them."""
