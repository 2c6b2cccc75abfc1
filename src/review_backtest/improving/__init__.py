"""From a reviewer's misses to a better reviewer."""
