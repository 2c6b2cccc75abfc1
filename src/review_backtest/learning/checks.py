"""A reusable check, worded without a model: a rule, what to look for, and what the fix did."""

from collections import Counter
from collections.abc import Sequence

from review_backtest.learning.edits import Edit, Kind
from review_backtest.learning.patterns import shows
from review_backtest.learning.statements import names
from review_backtest.markdown import one_line
from review_backtest.words import terms

EXAMPLE = "Here the fix"  # opens the last sentence, the only one that is about the one bug
_CODE_WIDTH = 90

# The name of each pattern, and its rule.
_RULES = {
    "boundary-check": (
        "Limits hold at their edges",
        "Try each changed limit, index or size at zero, at the limit and one past it.",
    ),
    "code-symmetry": (
        "Parallel paths stay alike",
        "When one branch, loop or function gains a step or a test, those that handle the same "
        "data need it too.",
    ),
    "state-transition": (
        "State is current when it is read",
        "For each stored value that the change touches, confirm that every path sets it before "
        "it is read, and again when it goes out of date.",
    ),
    "null-handling": (
        "Absent values have a path",
        "Follow each value that can be null or absent through the changed code.",
    ),
    "error-handling": (
        "Failures reach someone",
        "Follow each failure in the changed code to the place that handles or reports it.",
    ),
    "resource-lifetime": (
        "What is taken is given back",
        "Whatever the change allocates, opens or overrides must be released or restored once on "
        "every path, and not used afterwards.",
    ),
    "concurrency": (
        "Shared data survives interleaving",
        "Run the changed code twice at once in your head, and see what each does to shared data.",
    ),
    "input-validation": (
        "Input rules match what is valid",
        "Compare the inputs that the code accepts before and after the change: valid ones must "
        "still pass, and invalid ones be stopped.",
    ),
    "api-contract": (
        "Both sides of a call agree",
        "Compare the types and values that the change passes, stores or returns with what the "
        "other side expects.",
    ),
    "platform": (
        "Every supported platform still works",
        "Check the change against each supported system, version and build option.",
    ),
}

# For each kind of edit: a name for it, what to look for, and what the fix did.
_EDITS: dict[Kind, tuple[str, str, str]] = {
    "guard": (
        "A case with no branch",
        "Look for code that runs without first testing {names}.",
        "added the test {new}",
    ),
    "clause": (
        "An incomplete condition",
        "Look for conditions that leave out {names}.",
        "added {new} to a condition",
    ),
    "unguard": (
        "A condition that shuts out too much",
        "Look for tests of {names} that shut out a legitimate case.",
        "removed the test {old}",
    ),
    "handler": (
        "An exception with no handler",
        "Look for calls that can raise {names} with nothing to catch it.",
        "added {new}",
    ),
    "operator": (
        "The wrong operator or operand",
        "Look for the wrong operator or operand in expressions on {names}.",
        "changed {old} to {new}",
    ),
    "swap": (
        "The wrong one of two similar values",
        "Look for {was} where {names} is meant.",
        "changed {old} to {new}",
    ),
    "insert": (
        "An incomplete expression",
        "Look for calls and expressions that leave out {names}.",
        "changed {old} to {new}",
    ),
    "trim": (
        "An expression that does too much",
        "Look for {names} applied where it does not belong.",
        "changed {old} to {new}",
    ),
    "call": ("A missing step", "Look for paths that lack a call to {names}.", "added {new}"),
    "assign": ("A value left unset", "Look for paths that do not update {names}.", "added {new}"),
    "add": ("A missing step", "Look for paths that leave out {names}.", "added {new}"),
    "move": (
        "A step in the wrong place",
        "Look for code that uses {names} too early, too late or in only one branch.",
        "moved {new}",
    ),
    "remove": (
        "A step that undoes other code",
        "Look for uses of {names} that other code does not expect.",
        "removed {old}",
    ),
}


def word_check(pattern: str, edits: Sequence[Edit], about: str) -> tuple[str, str]:
    """A learning's name and check. `about` is what people wrote on the bug and its fix."""
    edit = _main_edit(pattern, edits, about)
    name, look, did = _EDITS[edit.kind]
    name, rule = _RULES.get(pattern, (name, ""))
    came, went = _telling(edit.came), _telling(edit.went)
    if edit.kind == "swap" and not (came and went):
        look = _EDITS["insert" if came else "trim" if went else "operator"][1]
    target = names(edit.new.partition("= ")[0]) if edit.kind in ("assign", "move") else []
    source = edit.new or edit.old
    shown = code([*_telling(target), *came, *went, *_telling(names(source)), source][0])
    if edit.has_twin and edit.kind in ("clause", "guard", "call"):
        look = f"{look.removesuffix('.')}, where similar code has it."
    look = look.format(names=shown, was=_listed(went[:1]))
    if len(shown) < len("`abc`") and rule:  # a name such as `u` means nothing out of its place
        look = ""
    did = did.format(new=code(edit.new), old=code(edit.old))
    place = f"{code(edit.function)} ({code(edit.path)})" if edit.function else code(edit.path)
    return f"{name}: {shown}", one_line(f"{rule} {look} {EXAMPLE} {did} in {place}.")


def word_check_without_fix(pattern: str, bug: str, paths: Sequence[str]) -> tuple[str, str]:
    """Like `word_check`, where there is no changed code to learn from."""
    quoted = f"“{one_line(bug, 160)}”"
    if pattern in _RULES:
        name, rule = _RULES[pattern]
        return name, f"{rule} {EXAMPLE} is unknown or changed no code; the bug was {quoted}."
    place = f" to {_listed(paths[:2])}" if paths else ""
    return one_line(bug, 80), f"Confirm that a change{place} cannot cause {quoted}."


def general_part(check: str) -> str:
    """A check without its example."""
    return check.partition(f" {EXAMPLE} ")[0]


def _main_edit(pattern: str, edits: Sequence[Edit], about: str) -> Edit:
    """The edit that best explains the fix: typical of its pattern, and spoken of by people."""
    spoken = terms(about)

    repeats = Counter((edit.came, edit.went) for edit in edits)

    def weight(edit: Edit) -> float:
        changed = terms(" ".join(edit.came + edit.went) or edit.new or edit.old)
        # An edit that brings no name and takes none away is often only rearranging.
        is_real = bool(edit.came or edit.went) or (edit.kind == "operator" and len(edits) < 4)
        return (
            2 * shows(edit, pattern)
            + 2 * is_real
            + 2 * len(changed & spoken) / (len(changed) + 1)
            + (edit.kind not in ("add", "remove", "assign")) / 2
            + (repeats[edit.came, edit.went] > 1) / 4
        )

    return max(edits, key=weight)


def code(text: str) -> str:
    """A code span that the text cannot close."""
    return "`" + one_line(text.replace("`", "'"), _CODE_WIDTH) + "`"


def _telling(found: Sequence[str]) -> list[str]:
    """Names by how much they say away from their place: calls and constants, then long ones."""
    return sorted(found, key=lambda x: (not (x.endswith("()") or x.isupper()), len(x) < 4))


def _listed(found: Sequence[str]) -> str:
    return " and ".join(map(code, found))
