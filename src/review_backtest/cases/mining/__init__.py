"""Finding fixes and clean changes that make good cases, and describing them."""
