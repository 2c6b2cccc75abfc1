"""Recognising the stack traces of Python, Go, Java, Rust, Ruby, JavaScript and C#."""

import re

_TRACE = re.compile(
    r"Traceback \(most recent|goroutine \d+ \[|Exception in thread|thread '.{1,80}' .{0,12}panicked"
    r"|\S{1,300}:\d+:in [`'].{0,999}\([A-Z][\w:]+\)$"
)
_THROWN = re.compile(r"(Uncaught |Unhandled exception\. )?[\w.$]{0,120}(Error|Exception)\b")
_FRAME = re.compile(r"[ \t]+at \S.{0,400}(:|:line )\d+\)?( \{)?$")


def has_stack_trace(text: str) -> bool:
    """Whether it holds one that is not quoted, in a fence or by indenting."""
    in_fence = was_thrown = False
    for line in text.split("\n"):
        in_fence ^= line.lstrip().startswith(("```", "~~~"))
        if in_fence:
            continue
        if _TRACE.match(line) or (was_thrown and _FRAME.match(line)):
            return True
        was_thrown |= bool(_THROWN.match(line))
    return False
