"""Review text to findings."""
