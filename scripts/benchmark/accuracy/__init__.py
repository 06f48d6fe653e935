"""Benchmarks that score lecsum, and its peers, against references."""
