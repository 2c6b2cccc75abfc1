"""A learning for each bug that a reviewer missed."""
