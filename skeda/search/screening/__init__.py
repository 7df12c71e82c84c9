"""Screening: sample many candidates, and propose those that a surrogate favours."""
