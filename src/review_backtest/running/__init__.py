"""Getting reviews: the scheduler, its workers, and the store."""
