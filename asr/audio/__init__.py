"""A media file to windows of speech: decoding, voice activity detection, and cutting at pauses."""
