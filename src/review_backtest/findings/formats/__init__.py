"""One small adapter for each structured format. Each answers None for a document of another."""
