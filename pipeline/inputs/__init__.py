"""Finding and reading what the user names: lectures, term lists, readings and trained models."""
