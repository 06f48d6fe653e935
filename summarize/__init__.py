"""Making notes from transcripts: key terms, chapters and summaries. Nothing here reads a user's file or prints."""
