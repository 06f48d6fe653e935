"""Shortening sentences by deleting words (Hsieh, Huang and Wu 2004)."""
