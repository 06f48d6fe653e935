"""Sentence vectors from a small pretrained BERT encoder."""
