"""A Claude Code hook that allows `cd workspace && git ...`, which no permission rule can.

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


if __name__ == "__main__":
    call = json.load(sys.stdin)
    if is_git_in_stage(call["tool_input"].get("command", ""), call["cwd"], sys.argv[1]):
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
        print(json.dumps({"hookSpecificOutput": decision}))
