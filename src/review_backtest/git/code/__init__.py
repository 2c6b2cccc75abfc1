"""Diffs, tokens and functions as data. Nothing here runs a program."""
