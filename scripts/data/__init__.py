"""Recipes that build the labelled sets from public corpora."""
