"""The int8 arithmetic that Whisper uses on x86 processors."""
