"""Options in, text out: a module for each command, loaded lazily."""
