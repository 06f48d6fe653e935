"""The arithmetic under the model: `interface`, and its two implementations, `floats` and `int8`."""
