"""Pure functions over records: metrics, comparison, gate and drift."""
