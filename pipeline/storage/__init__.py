"""The output folder, the store of costly results, and the names of their files."""
