"""SARIF 2.1, as linters and scanners write it."""

import re
from typing import Any
from urllib.parse import unquote

from review_backtest.model.records import Finding
from review_backtest.reading.entry import title_of
from review_backtest.reading.formats.values import dig, objects, text
from review_backtest.reading.headings import slug
from review_backtest.reading.places import Places, span
from review_backtest.reading.result import Reading
from review_backtest.reading.severities import severity_in

_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:")
_MOST_BASES, _MOST_EXTENSIONS, _LONGEST_ARGUMENT = 8, 200, 2000


def read(document: Any, places: Places) -> Reading | None:
    if not isinstance(dig(document, "runs"), list):
        return None
    reading, finished = Reading(), bool(document["runs"])
    for run in objects(document["runs"]):
        finished &= isinstance(run.get("results"), list)
        finished &= dig(run, "invocations", 0, "executionSuccessful") is not False
        components = _components(run)
        for result in objects(run.get("results")):
            if (
                result.get("kind") in ("pass", "notApplicable")
                or result.get("baselineState") == "absent"
            ):
                continue
            hidden = any(s.get("status") != "rejected" for s in objects(result.get("suppressions")))
            finding = _finding(result, *_rule(result, components), run, places)
            (reading.dropped if hidden else reading.findings).append(finding)
    if not finished and not reading.findings:
        reading.problem = "its SARIF says that the tool did not finish"
    return reading


def _components(run: Any) -> list[dict[str, Any]]:
    """The driver and then each extension, with an index of its rules by id."""
    found = objects([dig(run, "tool", "driver")]) or [{}]
    return [
        each | {"by_id": {text(rule.get("id")): rule for rule in objects(each.get("rules"))}}
        for each in found + objects(dig(run, "tool", "extensions"))[:_MOST_EXTENSIONS]
    ]


def _rule(result: dict[str, Any], components: list[dict[str, Any]]) -> tuple[Any, Any]:
    """The result's rule, and the component that holds it."""
    named = dig(result, "rule", "toolComponent")
    chosen = objects([dig(components[1:], dig(named, "index"))]) or [
        each
        for each in components
        if any(dig(named, key) and dig(named, key) == each.get(key) for key in ("guid", "name"))
    ]
    index = result.get("ruleIndex", dig(result, "rule", "index"))
    holder = (chosen or components)[0]
    if isinstance(index, int) and index >= 0 and (rule := dig(holder, "rules", index)):
        return rule, holder
    name = _rule_id(result)
    for key in (name, name.rpartition("/")[0]):  # an id may add one level to its rule's
        for each in chosen or components:
            if key in each["by_id"]:
                return each["by_id"][key], each
    return None, holder


def _rule_id(result: dict[str, Any]) -> str:
    return text(result.get("ruleId") or dig(result, "rule", "id"))


def _message(message: Any, rule: Any, component: Any) -> str:
    key = text(dig(message, "id"))
    forms = (message, dig(rule, "messageStrings", key), dig(component, "globalMessageStrings", key))
    texts = (text(dig(form, "text") or dig(form, "markdown")) for form in forms)
    template, arguments = next(filter(None, texts), ""), dig(message, "arguments")
    # Many tools do not double the braces in a message that has no placeholder.
    if not arguments and dig(message, "text"):
        return template

    def filled(found: re.Match[str]) -> str:
        argument = dig(arguments, int(found[1])) if found[1] else found[0][0]
        return found[0] if argument is None else str(argument)[:_LONGEST_ARGUMENT]

    return re.sub(r"\{\{|\}\}|\{(\d{1,3})\}", filled, template)


def _path(place: Any, run: Any, places: Places) -> str:
    """The uri under its bases. An absolute base is the checkout, or a folder in it."""
    location = dig(place, "artifactLocation")
    if not dig(location, "uri"):
        location = dig(run, "artifacts", dig(location, "index"), "location")
    uri = relative = text(dig(location, "uri"))
    for _ in range(_MOST_BASES):
        location = dig(run, "originalUriBaseIds", text(dig(location, "uriBaseId")))
        base = text(dig(location, "uri"))
        if not uri or not base or _ABSOLUTE.match(uri):
            break
        uri = f"{base.rstrip('/')}/{uri}"
        relative = relative if _ABSOLUTE.match(base) else uri
    whole, short = (places.resolve(unquote(each.removeprefix("file:"))) for each in (uri, relative))
    return whole if places.holds(whole) else short


def _finding(
    result: dict[str, Any], rule: Any, component: Any, run: Any, places: Places
) -> Finding:
    place = dig(result, "locations", 0, "physicalLocation")
    line, end_line = span(dig(place, "region", "startLine"), dig(place, "region", "endLine"))
    usual = dig(rule, "defaultConfiguration", "level") or "warning"
    level = text(result.get("level") or (usual if result.get("kind", "fail") == "fail" else "none"))
    said = _message(result.get("message"), rule, component)
    said = said or text(dig(rule, "shortDescription", "text")) or _rule_id(result)
    category = dig(rule, "properties", "kind") or dig(rule, "properties", "category")
    return Finding(
        path=_path(place, run, places) or None,
        line=line,
        end_line=end_line,
        severity=severity_in(level) or "minor",
        perspective=slug(text(category) or _rule_id(result)),
        title=title_of(said),
        text=said,
    )
