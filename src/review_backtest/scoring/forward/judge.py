"""The judge's answer to "did a later commit address this finding?", for a review at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from review_backtest.git.change_names import message_for_a_judge, names_of, newest_commits_of
from review_backtest.git.code.excerpt import Excerpt, numbered_lines
from review_backtest.git.repository import History
from review_backtest.llm.port import Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import Finding, SuiteCase
from review_backtest.model.verdicts import KNOWN_BUG, Verdict
from review_backtest.scoring.forward.offline import Shortlisted
from review_backtest.scoring.match.known_bug import cited_lines, source_lines
from review_backtest.support.files import digest
from review_backtest.support.markdown import one_line, shorten

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

FINDINGS_PER_CALL = 8
_DIFF_CHARACTERS = 17_000  # in one call
_MOST_PER_FINDING = 7_000
_RANK_SHARES = (0.36, 0.24, 0.16, 0.12, 0.12)  # the likelier commits get more room
_LONGEST_FINDING = 1200
_LONGEST_REMINDER = 500  # of a known bug, or of a finding from an earlier call
_LONGEST_REASON = 400
_CODE_LINES = 12

_INSTRUCTIONS = f"""\
A reviewer wrote findings on a change. Later commits follow, each with the parts of its diff that
bear on those findings. For each finding, decide whether a commit addressed its own concern.

A commit addressed it if it removes the very problem that the finding describes, or a distinct part
of it, or does what the finding asks for. Its message need not say so, and it may do other things.

That the cited code changed is no evidence. A commit did not address a finding if it fixes another
problem in the same lines, if it moves, renames or rewrites the code and the problem remains, or if
the problem merely went away because its code was removed or replaced for another reason. A revert
of the change counts only if its message shows that it was made for this finding's concern. No
commit addresses a guess that is too vague to name a problem. Most findings are never addressed.

For each finding give:
- reason: one short sentence of evidence.
- commit: the number of the commit that addressed it most directly, or "none".
- kind: "defect" if its problem is real, and for some realistic input or use gives a wrong result,
  a crash, a hang, a leak, a security hole, a broken build or a slowdown. Otherwise "nit": style,
  naming, comments, documentation, missing tests, a guard against what cannot happen, or a claim
  that the code belies. Go by the problem, and not by how grave the reviewer says that it is.
- same_as: the number of another finding that reports the same problem, in whatever words and at
  whatever place, or "known_bug" if it reports a known bug again, or else "none". Two problems are
  the same if one correction ends both. Being in the same lines or the same commit is not enough.

{ONLY_DATA}"""

Asked = tuple[Finding, Sequence[Shortlisted]]


def judge_forward(
    model: "Model", history: History, case: SuiteCase, asked: Sequence[Asked]
) -> Iterator[Verdict]:
    """A verdict for each finding of one review, as the calls return. Raises ModelError.

    A finding is asked about again only if its candidates have changed. Each call is reminded of
    the defects that are validated so far, so that it can name a repeat.
    """
    review = digest(_INSTRUCTIONS, case.change.id, _known_bugs(case), [x.key for x, _ in asked])
    about = {
        number: digest(review, number, sorted(commit.sha for commit in shortlist))
        for number, (_, shortlist) in enumerate(asked, 1)
    }
    known = {n: verdict for n in about if (verdict := model.recall(about[n], Verdict))}
    for start in range(0, len(asked), FINDINGS_PER_CALL):
        numbers = list(about)[start : start + FINDINGS_PER_CALL]
        if batch := {n: asked[n - 1] for n in numbers if n not in known}:
            defects = {
                n: asked[n - 1][0] for n, x in sorted(known.items()) if x.commit and x.defect
            }
            shas = list(dict.fromkeys(x.sha for _, shortlist in batch.values() for x in shortlist))
            room = min(_MOST_PER_FINDING, _DIFF_CHARACTERS // len(numbers))
            prompt = _prompt(history, case, batch, shas, defects, room)
            schema = _schema(tuple(batch), tuple(defects), len(shas))
            answers = model.ask(prompt, schema).model_dump()
            for n in batch:
                known[n] = _verdict(history, answers[f"finding_{n}"], n, asked, shas)
                model.remember(about[n], known[n])
        yield from (known[n] for n in numbers)


def _verdict(
    history: History, answer: Mapping[str, str], own: int, asked: Sequence[Asked], shas: list[str]
) -> Verdict:
    named = answer["commit"]
    commit = None if named == "none" else history.commit(shas[int(named) - 1])
    return Verdict(
        value="validated" if commit else "unvalidated",
        by="judge",
        reason=one_line(answer["reason"], _LONGEST_REASON),
        commit=commit.sha if commit else None,
        subject=commit.subject if commit else None,
        defect=answer["kind"] == "defect" if answer["kind"] else None,
        same_as=_same_as(answer["same_as"], own, asked),
    )


def _same_as(answer: str, own: int, asked: Sequence[Asked]) -> str | None:
    if answer in ("none", str(own)):
        return None
    return KNOWN_BUG if answer == "known_bug" else asked[int(answer) - 1][0].key


@cache
def _schema(findings: tuple[int, ...], earlier: tuple[int, ...], commits: int) -> type[BaseModel]:
    """A field for each finding, so that an answer which skips one fails the check."""
    commit: Any = Literal[("none", *map(str, range(1, commits + 1)))]
    kind: Any = Literal["nit", "defect"] | None
    same_as: Any = Literal[("none", "known_bug", *map(str, (*earlier, *findings)))]
    answer = create_model(
        "Addressed",
        reason=(str, ...),
        commit=(commit, ...),
        # Both are asked for. A model that leaves them out still has its say on the commit.
        kind=(kind, Field(default_factory=lambda: None)),
        same_as=(same_as, Field(default_factory=lambda: "none")),
        __config__=ConfigDict(
            json_schema_extra={"required": ["reason", "commit", "kind", "same_as"]}
        ),
    )
    fields: dict[str, Any] = {f"finding_{number}": (answer, ...) for number in findings}
    return create_model("Answers", **fields)


def _prompt(
    history: History,
    case: SuiteCase,
    asked: Mapping[int, Asked],
    shas: list[str],
    earlier: Mapping[int, Finding],
    room: int,
) -> Prompt:
    """It is the same for all cases on one change, which then pay for it once."""
    made = history.commit(case.bug_commit).day
    sections = {"the_change": f"{made}: {case.change.title}", "known_bugs": _known_bugs(case)}
    for number, finding in earlier.items():
        sections[f"earlier_finding_{number}"] = _said(finding, _LONGEST_REMINDER)
    for number, (finding, shortlist) in asked.items():
        code = _cited_code(source_lines(history, case.bug_commit, finding.path), finding)
        likeliest = ", ".join(str(shas.index(commit.sha) + 1) for commit in shortlist)
        parts = _said(finding, _LONGEST_FINDING), code, f"Commits: {likeliest}"
        sections[f"finding_{number}"] = "\n\n".join(filter(None, parts))
    diffs = _excerpts(history, list(asked.values()), shas, room)
    names = names_of(case.change, newest_commits_of(history, case.change))
    firsts = {shortlist[0].sha for _, shortlist in asked.values()}
    for number, commit in enumerate(map(history.commit, shas), 1):
        message = message_for_a_judge(commit.message, names, 600 if commit.sha in firsts else 240)
        sections[f"commit_{number}"] = f"{commit.day}: {message}\n{diffs[commit.sha]}"
    return Prompt(_INSTRUCTIONS, material(**{name: x for name, x in sections.items() if x}))


def _excerpts(
    history: History, asked: Sequence[Asked], shas: list[str], each: int
) -> dict[str, Excerpt]:
    """With `each` characters for a finding. A candidate for several is shown once."""
    diffs = {sha: Excerpt(history.diff(sha, 1)) for sha in shas}
    for finding, shortlist in asked:
        left = each
        shares = _RANK_SHARES[: len(shortlist)]
        for rank, commit in enumerate(shortlist[: len(shares)]):
            room = int(left * shares[rank] / sum(shares[rank:]))
            places = [(commit.path, commit.line)] if commit.path else []
            left -= diffs[commit.sha].add(places, finding.text, room, before=True)
    return diffs


def _known_bugs(case: SuiteCase) -> str:
    bugs = [(x.id.title, x.description) for x in case.siblings]
    bugs += [(case.title, case.description)] * (case.kind == "bug")
    told = (one_line(f"{title or ''}: {text}", _LONGEST_REMINDER) for title, text in bugs)
    return "\n".join(sorted(told))


def _said(finding: Finding, limit: int) -> str:
    return f"{finding.location}\n{shorten(finding.text, limit)}".strip()


def _cited_code(source: Sequence[str], finding: Finding) -> str:
    if not (cited := cited_lines(finding)):
        return ""
    first = max(cited.start - 3, 1)
    last = min(cited.stop + 2, first + _CODE_LINES, len(source))
    return numbered_lines(source, range(first, last + 1)).removeprefix("...\n")
