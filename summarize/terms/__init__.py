"""Key terms: finding candidate phrases, describing and scoring them, and listing the best."""
