"""A study of what recognition errors do to summaries."""
