"""Keeping the entries that two people appended to one file whole when git merges them.

Where both sides add lines at one place, git looks for lines that they have in common. It moves a
common first or last line out of the conflict, and splits the conflict at more than three common
lines in a row. Keeping both sides, by hand or with `merge=union`, would then mix the two entries'
fields. So an entry gets comments that no other entry has, often enough to prevent that.
"""

from collections.abc import Collection

from review_backtest.support.files import digest

_MOST_COMMON_LINES = 3


def kept_whole(entry: str, own: Collection[str] = ()) -> str:
    """A Markdown entry, with those comments. A line that starts with one of `own` needs none."""
    lines = entry.rstrip("\n").split("\n")
    is_headed = lines[0].startswith(tuple(own))
    mark = f"<!-- {digest(lines[is_headed:])[:6]} -->"
    marked = [] if is_headed else [mark]
    common = 0
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        marked.append(line)
        common = 0 if line.startswith(tuple(own)) else common + 1
        is_due = common >= _MOST_COMMON_LINES and not (following or "").startswith(tuple(own))
        if following is None or (is_due and following.startswith("- ")):
            marked.append(f"  {mark}")
            common = 0
        elif is_due and not line.endswith("```"):  # inside a field, a new line would be text
            marked[-1] = f"{line or ' '} {mark}"
            common = 0
    return "\n".join(marked) + "\n"
