"""Sealed checkouts and the sandbox."""
