"""Scoring notes against references, and studying what recognition errors do to them."""
