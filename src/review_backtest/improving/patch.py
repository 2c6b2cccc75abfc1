"""A patch that `git apply` and `patch -p1` both take, byte for byte."""

import difflib
import io
import os


def unified_patch(name: str, old: bytes, new: bytes) -> bytes:
    """It has no `diff --git` line, which would tie its paths to the top of a repository."""
    path = os.fsencode(name) + b"\t" * (" " in name)
    sides = (io.BytesIO(content).readlines() for content in (old, new))
    lines = difflib.diff_bytes(
        difflib.unified_diff, next(sides), next(sides), b"a/" + path, b"b/" + path
    )
    no_newline = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + no_newline for line in lines)
