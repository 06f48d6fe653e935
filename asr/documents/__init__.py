"""Captions, plain text and JSON as transcripts, without recognition."""
