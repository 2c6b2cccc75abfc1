"""Where a file that the config names is found in a stage."""

import posixpath


def staged_name(typed: str) -> str:
    """Its place in the project, or for a file from elsewhere, its name under `outside/`."""
    name = posixpath.normpath(typed)
    return f"outside/{posixpath.basename(name)}" if name.startswith(("/", "..")) else name
