"""What the summarizer knows of English and Mandarin: words, tags, trigrams and grammar."""
