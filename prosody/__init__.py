"""Samples and word spans in; pitch, energy and duration features out."""
