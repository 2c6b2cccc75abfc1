"""Making a run, deriving its figures, and reading saved ones."""
