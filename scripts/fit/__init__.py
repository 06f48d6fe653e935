"""Fitting the shipped tables and constants."""
