"""Plumbing that knows nothing of reviews: errors, files, child processes and text."""
