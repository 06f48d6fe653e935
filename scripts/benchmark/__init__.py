"""lecsum's speed, memory and accuracy, alone and beside its peers; `python -m scripts.benchmark --help` lists them."""
