"""Updating one course: summarizing its transcripts and writing its files."""
