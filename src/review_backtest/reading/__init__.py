"""A review's text to its findings."""
