"""Searching a folder of notes."""
