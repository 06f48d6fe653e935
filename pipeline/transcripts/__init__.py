"""Getting each lecture's transcript: from the cache, from a document, or by recognition."""
