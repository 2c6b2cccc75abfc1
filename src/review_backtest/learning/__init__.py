"""Learnings from misses, and which cases a reviewer has already seen."""
