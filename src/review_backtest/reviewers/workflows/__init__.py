"""Replaying the step of a GitHub workflow that reviews pull requests."""
