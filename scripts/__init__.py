"""Setting up, benchmarks, and the fitting of the shipped tables."""
