"""Scoring sentences, and ordering them for a summary."""
