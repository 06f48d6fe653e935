"""A batched Whisper engine on torch."""
