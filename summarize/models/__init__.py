"""The small fitted models, their inputs and their files."""
