"""Finding and reading a Whisper model's files."""
