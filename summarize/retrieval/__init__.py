"""Matching text by its words and by their sounds."""
