"""Which files a step or a prompt names. That is how a job's steps hand things on."""

import posixpath
import re
from collections.abc import Iterator

from review_backtest.reviewers.workflows.contexts import Contexts
from review_backtest.reviewers.workflows.jobs import Read, Step, texts

_PATH = re.compile(r"[\w./-]+")
_TOP = re.compile(r"/stage/workspace/|\$\{?(GITHUB_WORKSPACE|CLAUDE_PROJECT_DIR)\}?\"?/")
_NO_PATH = re.compile(
    r"\w{1,9}://\S+|[\w.]{1,80}+\("
)  # an address, or a call such as `console.log(`
_FILE_NAME = re.compile(
    r"[\w.-]*\w\.(md|txt|jsonl?|diff|patch|ya?ml|toml|xml|[ct]sv|html|sarif|log|out|list|prompt|sh)"
)
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jq")


def paths_in(text: str) -> list[str]:
    words = _PATH.findall(_TOP.sub(" ", _NO_PATH.sub(" ", text)))
    return list(dict.fromkeys(posixpath.normpath(word.rstrip(".") or ".") for word in words))


def files_in(text: str) -> dict[str, str]:
    """Each path by its file's name, since two steps often reach one folder in different ways."""
    named = {posixpath.basename(path): path for path in paths_in(text)}
    return {name: path for name, path in named.items() if _FILE_NAME.fullmatch(name)}


def is_script(name: str, text: str) -> bool:
    return name.endswith(_SCRIPTS) or text.startswith("#!")


def scripts_in(text: str, read: Read) -> Iterator[tuple[str, str]]:
    """The repository's scripts that a text names, each with its own text."""
    for path in paths_in(text):
        # A job may check its scripts out into a folder of their own.
        parts = path.split("/")
        for name in ("/".join(parts[at:]) for at in range(max(len(parts) - 1, 1))):
            if (content := read(name)) is not None:
                yield from [(name, content)] * is_script(name, content)
                break


def said_by(step: Step, contexts: Contexts) -> str:
    """A step's script and inputs, with the variables that it uses filled in."""
    own = "\n".join([step.script, *step.inputs.values()])
    text = with_variables(contexts.fill(step, own), step, contexts)
    own_env = texts(step.keys.get("env")).values()
    return "\n".join([text, *(contexts.fill(step, x) for x in own_env)])


def with_variables(text: str, step: Step, contexts: Contexts) -> str:
    declared = contexts.declared_env(step)

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return contexts.fill(*declared[name]) if name in declared else found[0]

    return re.sub(r"\$\{(\w+)\}|(?:\$|process\.env\.)(\w+)", value, text)


def done_by(step: Step, contexts: Contexts, read: Read, *, raw: bool = False) -> str:
    """The same, and the text of the scripts that it runs. With `raw`, their variables stay."""
    said = said_by(step, contexts)
    scripts = "\n".join(text for _, text in scripts_in(said, read))
    return f"{said}\n{scripts if raw else with_variables(scripts, step, contexts)}"
