"""Every question to the user's history, and to `gh` and `glab` about past pull requests."""
