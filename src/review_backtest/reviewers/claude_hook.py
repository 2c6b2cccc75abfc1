"""A Claude Code hook for the ways to use git and gh that no permission rule can allow.

Those are `cd workspace && git ...`, and posting a long text, as with a here-document.

It runs as a script of its own, with the stage as its argument. Saying nothing leaves a command
to the permission rules.
"""

import json
import os
import re
import shlex
import sys

_PROGRAMS = {
    *("cd", "git", "mkdir", "cat", "cut", "echo", "grep", "head", "ls", "nl", "pwd"),
    *("sed", "sort", "tail", "tr", "true", "uniq", "wc"),
}
_SEPARATORS = {"&&", "||", "|", ";"}
# A here-document is only text if its end is quoted, or if it holds nothing to expand.
_HERE = r"<<-?[ \t]*(?P<quote>['\"]?)(?P<end>\w+)(?P=quote)(?P<rest>[^\n]*)\n"
_DOCUMENT = rf"{_HERE}(?P<text>(?:(?!\t*(?P=end)(?:\n|$))[^\n]*\n)*+)\t*(?P=end)(?=\n|$)"
_TEXT = re.compile(
    rf"""(?P<output>"\$\(cat )?{_DOCUMENT}(?(output)\s*\)")|'[^']*+'|"(?:[^"\\$`]|\\.)*+"|\\.""",
    re.DOTALL,
)
_REVISION = re.compile(r"\$\(git (merge-base|rev-parse) [\w ~^./-]+\)")


def is_git_in_stage(command: str, cwd: str, stage: str) -> bool:
    """Whether it is a chain of git, mkdir and filters that names nothing outside the stage."""
    command = re.sub(r"\s(2>&1|2?>\s*/dev/null)", "", command).strip().replace("\n", " ; ")
    command = _REVISION.sub("HEAD", command)
    if re.search(r"[$`]", command):
        return False
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return False
    for before, word in zip([";", *words], words, strict=False):
        if word in _SEPARATORS:
            if before == "cd":
                return False
        elif before in _SEPARATORS:
            if word not in _PROGRAMS:
                return False
        else:
            path = os.path.realpath(f"{cwd}/{word}" if not word.startswith("/") else word)
            inside = os.path.commonpath([path, stage]) == stage
            if not inside or word.startswith("~") or re.fullmatch(r"(?!>>?$)[();<>|&]+", word):
                return False
            cwd = path if before == "cd" else cwd
    return "git" in words or "mkdir" in words


def is_post(command: str) -> bool:
    """Whether it is one call of gh, which is the stand-in, and all else in it is only text."""

    def without_text(found: re.Match[str]) -> str:
        expands = found["end"] and not found["quote"] and re.search(r"[$`\\]", found["text"])
        return "$" if expands else f"_{found['rest'] or ''}"

    bare = _TEXT.sub(without_text, command.strip())
    posts = r"gh (api|pr (comment|review)|issue comment) [\w ./:=#{}\[\],-]*"
    # gh would read any other file that it is given, and show it again.
    reads = re.search(r"""(--body-file|--input|-F)[ =]+(?!-(\s|$)|['"]?[\w\[\]]+=[^@])""", command)
    return bool(re.fullmatch(rf"((cat|echo) _ \| )?{posts}", bare)) and not reads


if __name__ == "__main__":
    call = json.load(sys.stdin)
    asked = call["tool_input"].get("command", "")
    if is_post(asked) or is_git_in_stage(asked, call["cwd"], sys.argv[1]):
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        print(json.dumps({"hookSpecificOutput": decision}))
