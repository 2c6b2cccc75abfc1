"""The trial's reviewer: it hands the prompt to the command of the right conversation.

    python trial_route.py FOLDER COMMAND...

`{queue}` in the command becomes `original` or `winner` in the final test. Before that it becomes
`search-a` or `search-b`, so that the two reviews of a pair are not made in one conversation.
"""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

folder, command, prompt = Path(sys.argv[1]), sys.argv[2:], sys.stdin.buffer.read()
if (folder / "final-test-has-begun").exists():
    is_original = prompt.startswith((folder / "original-instructions").read_bytes())
    queue = "original" if is_original else "winner"
else:
    change, own = (hashlib.sha256(x).hexdigest() for x in (prompt.partition(b"## diff")[2], prompt))
    first = folder / "first-reviews" / change
    with suppress(FileExistsError):
        first.symlink_to(own)
    queue = "search-a" if str(first.readlink()) == own else "search-b"
with tempfile.TemporaryFile() as again:
    again.write(prompt)
    again.seek(0)
    os.dup2(again.fileno(), 0)
os.execvp(command[0], [word.replace("{queue}", queue) for word in command])
