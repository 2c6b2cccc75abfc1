"""One function for each job that chains the folders below."""
