"""The user's corrections: found in edited exports, stored as records, and replayed on any transcript of the lecture."""
