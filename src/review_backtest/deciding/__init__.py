"""What runs say when set against each other: compare, the gate, drift, bisect and plan."""
