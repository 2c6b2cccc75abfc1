"""Known-bug matching, forward validation, the judge, and people's labels."""
