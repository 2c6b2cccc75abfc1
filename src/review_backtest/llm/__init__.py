"""One port to language models, and a module for each back end."""
