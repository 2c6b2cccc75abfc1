"""The `gh` command."""

import base64
import getopt
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from . import rest, views
from .forge import Json, RefusedError, StandInForge, UnansweredError

# Each flag is its letter if it has one, a colon, its name, and `=` if it takes a value.
_JSON = ":json= q:jq="
_BODY = "b:body= F:body-file="
_API = (
    "X:method= f:raw-field= F:field= H:header= q:jq= :input= :paginate :slurp :silent :cache= "
    ":hostname= p:preview="
)


class _Call:
    """A command line, read by the rules of `gh`."""

    def __init__(self, args: list[str], flags: str) -> None:
        known = [flag.split(":") for flag in f"{flags} R:repo=".split()]
        short = "".join(letter + ":" * name.endswith("=") for letter, name in known if letter)
        names = {f"-{letter}": name.rstrip("=") for letter, name in known}
        try:
            given, self.words = getopt.gnu_getopt(args, short, [name for _, name in known])
        except getopt.GetoptError as error:
            raise UnansweredError(error.msg) from None
        self.pairs = [(names.get(flag, flag[2:]), value) for flag, value in given]
        self.flags = dict(self.pairs)

    @property
    def body(self) -> str:
        file = self.flags.get("body-file")
        return _read(file) if file else self.flags.get("body", "")

    def json(self, fields: Json, *, count: int | None = None) -> str:
        """The fields that were asked for. With `count`, a list of so many."""
        value = views.chosen(fields, self.flags["json"])
        return views.as_json(value if count is None else [value][:count], self.flags.get("jq"))


def main() -> None:
    forge, args = StandInForge.load(), sys.argv[1:]
    try:
        sys.stdout.buffer.write(_answer(forge, args).encode(errors="surrogateescape"))
    except UnansweredError as error:
        forge.record({"unanswered": " ".join(["gh", *args]), "cause": str(error).split("\n")[0]})
        sys.exit(f"gh: backtest's stand-in for GitHub cannot answer this: {error}")
    except (RefusedError, OSError) as error:
        forge.record({"refused": " ".join(["gh", *args]), "cause": str(error)})
        sys.exit(f"gh: {error}")


def _answer(forge: StandInForge, args: list[str]) -> str:
    commands: dict[str, tuple[Callable[[StandInForge, _Call], str], str]] = {
        "pr view": (_view, f"c:comments {_JSON}"),
        "pr diff": (_diff, ":name-only :patch :color="),
        "pr list": (_list, f"s:state= L:limit= B:base= H:head= A:author= S:search= {_JSON}"),
        "pr comment": (_comment, f"{_BODY} :edit-last :create-if-none"),
        "pr review": (_review, f"{_BODY} a:approve r:request-changes c:comment"),
        "pr checks": (lambda _, call: "[]\n" * ("json" in call.flags), f":required {_JSON}"),
        "pr checkout": (lambda *_: "", "f:force :detach"),  # it is checked out
        "repo view": (_view_repository, _JSON),
        "auth status": (lambda *_: "github.com\n  Logged in to github.com\n", "h:hostname="),
    }
    commands |= {"issue comment": commands["pr comment"], "pr ls": commands["pr list"]}
    if args[:1] == ["api"]:
        return _api(forge, _Call(args[1:], _API))
    if args in (["--version"], ["version"]):
        return "gh version 2.0.0 (backtest's stand-in)\n"
    name, others = _command_in(args)
    if name not in commands:
        raise UnansweredError("it has pr view, pr diff, pr list, pr comment, pr review and api")
    command, flags = commands[name]
    call = _Call(others, flags)
    selector = rf"#?{forge.number}|https?://\S+/pull/{forge.number}(/\w*)?"
    for word in call.words:
        is_ours = word.rpartition(":")[2] in (forge.head_branch, forge.repository)
        if not is_ours and not re.fullmatch(selector, word):
            raise UnansweredError(f"the only pull request here is number {forge.number}")
    return command(forge, call)


def _command_in(args: list[str]) -> tuple[str, list[str]]:
    """The two words that name the command, and the rest. `--repo` may stand before either."""
    pairs = enumerate(zip(["", *args], args, strict=False))
    places = [at for at, (before, x) in pairs if x[:1] != "-" and before not in ("-R", "--repo")][
        :2
    ]
    return " ".join(args[at] for at in places), [x for at, x in enumerate(args) if at not in places]


def _view(forge: StandInForge, call: _Call) -> str:
    if "json" in call.flags:
        return call.json(views.pull_request_fields(forge))
    if "jq" in call.flags:
        raise RefusedError("cannot use `--jq` without specifying `--json`")
    return views.conversation(forge) if "comments" in call.flags else views.overview(forge)


def _diff(forge: StandInForge, call: _Call) -> str:
    if "name-only" in call.flags:
        return "".join(f"{file['filename']}\n" for file in forge.files)
    if "patch" in call.flags:
        return forge.git("format-patch", "--stdout", "--no-signature", *forge.range)
    return forge.diff


def _list(forge: StandInForge, call: _Call) -> str:
    if "search" in call.flags or call.flags.get("state", "open").lower() != "open":
        forge.record({"unanswered": "gh pr list", "cause": "it knows no other pull request"})
        print("gh: backtest's stand-in knows no other pull request", file=sys.stderr)
    fits = {
        "state": ("open", "all"),
        "base": (forge.base_branch.lower(),),
        "head": (forge.head_branch,),
        "author": (forge.author,),
        "search": (forge.head,),
    }
    is_listed = all(call.flags[key].lower() in fits[key] for key in fits.keys() & call.flags)
    if "json" in call.flags:
        return call.json(views.pull_request_fields(forge), count=is_listed)
    row = (forge.number, forge.title, forge.head_branch, "OPEN", forge.commits[-1]["date"])
    return "\t".join(map(str, row)) + "\n" if is_listed else ""


def _comment(forge: StandInForge, call: _Call) -> str:
    earlier = forge.posted("comment")[-1:] if "edit-last" in call.flags else []
    if "edit-last" in call.flags and not earlier and "create-if-none" not in call.flags:
        raise RefusedError("no comments found for current user")
    body = rest.body_in({"body": call.body})
    return f"{forge.post('comment', next(iter(earlier), {}) | {'body': body})['html_url']}\n"


def _review(forge: StandInForge, call: _Call) -> str:
    events = [name for name in ("approve", "request-changes", "comment") if name in call.flags]
    if len(events) != 1:
        raise RefusedError("need exactly one of --approve, --request-changes, or --comment")
    rest.post_review(forge, {"event": events[0].upper().replace("-", "_"), "body": call.body})
    return ""


def _view_repository(forge: StandInForge, call: _Call) -> str:
    if "json" in call.flags:
        return call.json(views.repository_fields(forge))
    return f"name:\t{forge.repository}\ndescription:\t\n"


def _api(forge: StandInForge, call: _Call) -> str:
    if len(call.words) != 1:
        raise RefusedError(f"accepts 1 arg(s), received {len(call.words)}")
    fields: Json = dict(parse_qsl(call.words[0].partition("?")[2]))
    for flag, pair in call.pairs:
        if flag in ("field", "raw-field"):
            key, _, value = pair.partition("=")
            _put(fields, key, _typed(value) if flag == "field" else value)
    if "input" in call.flags:
        try:
            fields = dict(json.loads(_read(call.flags["input"])))
        except (TypeError, ValueError):
            raise RefusedError("Problems parsing JSON (HTTP 400)") from None
    sends = call.flags.keys() & {"field", "raw-field", "input"}
    method = call.flags.get("method", "POST" if sends else "GET").upper()
    path = _path(call.words[0])
    value = rest.answer(forge, method, path, fields)
    accepts = " ".join(value for flag, value in call.pairs if flag == "header")
    if "silent" in call.flags or value is None:
        return ""
    if re.search(r"/pulls/\d+$|/compare/", path) and re.search(r"\.(diff|patch)\b", accepts):
        return forge.diff
    if "/contents/" in path and ".raw" in accepts:
        return base64.b64decode(value["content"]).decode()
    return views.as_json([value] if "slurp" in call.flags else value, call.flags.get("jq"))


def _path(endpoint: str) -> str:
    return re.sub(r"^https?://[^/]+(/api/v3)?", "", endpoint.partition("?")[0]).strip("/")


def _typed(value: str) -> Any:
    if value.startswith("@"):
        return _read(value[1:])
    return json.loads(value) if re.fullmatch(r"true|false|null|0|-?[1-9]\d{0,17}", value) else value


def _put(fields: Json, key: str, value: Any) -> None:
    """`comments[][path]` goes in the list's last object, or in a new one if that has a path."""
    if nested := re.fullmatch(r"(\w+)\[(\d*)\]\[(\w+)\]", key):
        if nested[2]:  # `gh` makes an object of these, where GitHub wants an array
            fields[nested[1]] = {nested[2]: {nested[3]: value}}
        elif isinstance(items := fields.setdefault(nested[1], [{}]), list):
            items += [{}] if nested[3] in items[-1] else []
            items[-1][nested[3]] = value
    else:
        fields[key] = value


def _read(name: str) -> str:
    content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    return content.decode(errors="replace")
