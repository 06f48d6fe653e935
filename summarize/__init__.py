"""Transcripts in, notes out. Nothing here reads a user's file or prints."""
