"""One Protocol, and a module for each kind of reviewer."""
