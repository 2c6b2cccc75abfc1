"""Keeping a case's answer from the reviewer, and telling when it has seen it."""
