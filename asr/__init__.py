"""Media or subtitles in, a `Transcript` out."""
