"""Scheduling trials, the review store, budgets, and snapshots of a reviewer."""
