"""From a fix to the commit that brought its bug in."""
