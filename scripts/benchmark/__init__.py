"""Timings of lecsum; `python -m scripts.benchmark --help` lists them."""
