"""The records that are stored and shown, and what tells one case from another."""
