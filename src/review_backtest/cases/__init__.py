"""Reading and appending cases; import, tracing and mining."""
