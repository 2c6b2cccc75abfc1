"""A project's folders, its config and the files that people type."""
