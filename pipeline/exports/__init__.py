"""The files that people open: JSON, Markdown, captions, pages and audio."""
