"""The PLSA topic model of a course."""
