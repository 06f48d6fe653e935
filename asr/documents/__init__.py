"""Reading captions, plain text and JSON as transcripts, without speech recognition."""
