"""The structured formats that a review can have."""
