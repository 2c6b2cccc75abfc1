"""Claude's plugins: what one offers, and where a marketplace keeps it."""

import json
import logging
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_backtest.git.clone import clone_repository
from review_backtest.llm.claude_settings import claude_folder
from review_backtest.staging.checkout import ReviewerFile, write_files
from review_backtest.support.errors import BacktestError, FileError
from review_backtest.support.files import digest, read_text, users_cache

log = logging.getLogger(__name__)

MANIFEST = ".claude-plugin/plugin.json"
_CATALOGUE = ".claude-plugin/marketplace.json"
_BUILT_IN = {"claude-plugins-official": "anthropics/claude-plugins-official"}
_PARTS = ("commands", "agents", "skills", "hooks")


@dataclass(frozen=True)
class Plugin:
    folder: Path
    manifest: dict[str, Any]  # the marketplace's, where the folder alone does not define it


def plugin_name(folder: Path) -> str:
    return str(_object_in(folder / MANIFEST).get("name") or folder.resolve().name)


def commands_of(folder: Path) -> dict[str, Path]:
    """A plugin's commands and skills, each by the name that calls it."""
    paths = {path.stem: path for path in sorted(folder.glob("commands/*.md"))}
    paths |= {path.parent.name: path for path in sorted(folder.glob("skills/*/SKILL.md"))}
    return {f"{plugin_name(folder)}:{name}": path for name, path in paths.items()}


def review_command(commands: Sequence[str]) -> str | None:
    """The one that reviews, if that is plain."""
    named = [name for name in commands if "review" in name.partition(":")[2].lower()] or commands
    return named[0] if len(named) == 1 else None


def staged_plugins(files: Mapping[str, ReviewerFile]) -> list[str]:
    """The folders of the plugins that were staged from outside the project."""
    marks = r"(outside/[^/]+)/(\.claude-plugin|commands|skills|agents|hooks)/"
    return sorted({found[1] for name in files if (found := re.match(marks, name))})


def find_plugin(
    wanted: str, marketplaces: Sequence[str], home: Path, env: Mapping[str, str]
) -> Plugin:
    """The one called NAME@MARKETPLACE. What this machine has comes before a download."""
    name, _, market = wanted.partition("@")
    sources = [*marketplaces, *filter(None, [_BUILT_IN.get(market)])]
    for folder in _marketplaces(sources, home, claude_folder(env) / "plugins"):
        catalogue = _object_in(folder / _CATALOGUE)
        for entry in catalogue.get("plugins") or []:
            if entry.get("name") == name and market in ("", catalogue.get("name")):
                return _plugin(wanted, entry, catalogue, folder)
    raise BacktestError(
        f"the workflow's plugin {wanted} is in none of its marketplaces. Correct its name, or "
        "give a copy's folder as the reviewer's `plugin`."
    )


def write_manifests(stage: Path, manifests: Mapping[str, Mapping[str, Any]]) -> None:
    texts = {f"{folder}/{MANIFEST}": json.dumps(x) for folder, x in manifests.items()}
    write_files(stage, {name: ReviewerFile(text.encode()) for name, text in texts.items()})


def _plugin(wanted: str, entry: dict[str, Any], catalogue: dict[str, Any], top: Path) -> Plugin:
    source = entry.get("source")
    if isinstance(source, str) and not source.startswith("."):
        source = posixpath.join((catalogue.get("metadata") or {}).get("pluginRoot", ""), source)
    folder = _source(wanted, source, top)
    parts = {key: entry[key] for key in _PARTS if key in entry}
    is_whole = (folder / MANIFEST).is_file() or (folder.name == entry["name"] and not parts)
    return Plugin(folder, {} if is_whole else {"name": entry["name"], **parts})


def _marketplaces(sources: Sequence[str], home: Path, installed: Path) -> Iterator[Path]:
    local = [source for source in sources if (home / source / _CATALOGUE).is_file()]
    yield from (home / source for source in local)
    yield from sorted(installed.glob("marketplaces/*"))
    for source in sources:
        if source.startswith((".", "/")) and source not in local:
            raise BacktestError(f"the workflow's marketplace {source} has no {_CATALOGUE}.")
        if source not in local:
            yield download(source)


def _source(wanted: str, source: object, marketplace: Path) -> Path:
    if isinstance(source, dict) and not source.keys() & {"ref", "sha"}:
        if url := source.get("url") or source.get("repo"):
            marketplace, source = download(str(url)), source.get("path", ".")
        else:
            source = None
    if isinstance(source, str):
        folder = Path(posixpath.normpath(marketplace / source))
        if folder.is_dir() and folder.resolve().is_relative_to(marketplace.resolve()):
            return folder
    raise BacktestError(
        f"the plugin {wanted} is neither in its marketplace's folder nor the tip of a repository. "
        "Give a copy's folder as the reviewer's `plugin`."
    )


def download(source: str) -> Path:
    """Cloned once and never updated, so that the reviewer's version stays as it is."""
    url = f"https://github.com/{source}.git" if re.fullmatch(r"[\w-]+/[\w.-]+", source) else source
    cache = users_cache() / "backtest" / "plugins"
    folder = cache / digest(url)
    if not folder.exists():
        log.info("Cloning the workflow's plugins into %s", folder)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as draft:
            try:
                clone_repository(url, Path(draft, "clone"))
            except BacktestError as error:
                raise BacktestError(
                    f"the workflow's plugins: {error} Or give a copy's folder as `plugin`."
                ) from None
            if not folder.exists():
                Path(draft, "clone").rename(folder)
    return folder


def _object_in(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (TypeError, ValueError):
        raise FileError(path, None, "not a JSON object. Correct it.") from None
