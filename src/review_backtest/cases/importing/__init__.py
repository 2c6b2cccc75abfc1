"""Bringing in someone's list of known bugs."""
