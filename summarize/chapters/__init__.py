"""Topic segmentation: the evidence for boundaries, choosing them, and titling the chapters."""
