"""The judge's answer to "did a later commit address this finding?", for a review at a time."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, create_model

from review_backtest.git.messages import prose
from review_backtest.git.repository import History
from review_backtest.llm.port import Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import CaseResult, Finding
from review_backtest.model.verdicts import Verdict
from review_backtest.scoring.excerpts import code_around, ranked_hunks, shorten
from review_backtest.scoring.forward.offline import Shortlisted
from review_backtest.scoring.match.known_bug import cited_lines, source_lines
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

FINDINGS_PER_CALL = 8
_DIFF_CHARACTERS = 13_000  # in one call
_MOST_PER_FINDING = 5_000
_RANK_SHARES = (0.36, 0.24, 0.16, 0.12, 0.12)  # the likelier commits get more room
_LONGEST_FINDING = 1200
_LONGEST_REASON = 400

_INSTRUCTIONS = f"""\
A reviewer wrote findings on a change. Later commits follow, each with the parts of its diff that
bear on those findings. For each finding, decide whether a commit addressed its own concern.

A commit addressed it if it removes the very problem that the finding describes, or a distinct part
of it, or does what the finding asks for. Its message need not say so, and it may do other things.

That the cited code changed is no evidence. A commit did not address a finding if it fixes another
problem in the same lines, if it moves, renames or rewrites the code and the problem remains, or if
the problem merely went away because its code was removed or replaced for another reason. A revert
of the change counts only if its message shows that it was made for this finding's concern. Most
findings are never addressed.

For each finding give one short sentence of evidence, then the number of the commit that addressed
it most directly, or "none". {ONLY_DATA}"""

Asked = tuple[Finding, Sequence[Shortlisted]]


def judge_forward(
    model: "Model", history: History, case: CaseResult, asked: Sequence[Asked]
) -> list[Verdict]:
    """One call, for at most `FINDINGS_PER_CALL` findings with candidates. Raises ModelError."""
    shas = list(dict.fromkeys(commit.sha for _, shortlist in asked for commit in shortlist))
    answers = model.ask(_prompt(history, case, asked, shas), _schema(len(asked), len(shas)))
    verdicts = []
    for answer in answers.model_dump().values():
        commit = (
            None if answer["commit"] == "none" else history.commit(shas[int(answer["commit"]) - 1])
        )
        verdicts.append(
            Verdict(
                value="validated" if commit else "unvalidated",
                by="judge",
                reason=one_line(answer["reason"], _LONGEST_REASON),
                commit=commit.sha if commit else None,
                subject=commit.subject if commit else None,
            )
        )
    return verdicts


@cache
def _schema(findings: int, commits: int) -> type[BaseModel]:
    """A field for each finding, so that an answer which skips one fails the check."""
    choices: Any = Literal[("none", *(str(n) for n in range(1, commits + 1)))]
    answer = create_model("Addressed", reason=(str, ...), commit=(choices, ...))
    fields: dict[str, Any] = {f"finding_{n}": (answer, ...) for n in range(1, findings + 1)}
    return create_model("Answers", **fields)


def _prompt(history: History, case: CaseResult, asked: Sequence[Asked], shas: list[str]) -> Prompt:
    """A commit that is a candidate for several findings is shown once."""
    sections = {"title_of_the_change": case.change.title}
    hunks: dict[str, dict[str, None]] = {sha: {} for sha in shas}
    room = min(_MOST_PER_FINDING, _DIFF_CHARACTERS / len(asked))
    for number, (finding, shortlist) in enumerate(asked, 1):
        code = code_around(
            source_lines(history, case.bug_commit, finding.path), cited_lines(finding)
        )
        likeliest = ", ".join(str(shas.index(commit.sha) + 1) for commit in shortlist)
        said = f"{finding.location}\n{shorten(finding.text, _LONGEST_FINDING)}".strip()
        sections[f"finding_{number}"] = f"{said}\n\n{code}".strip() + f"\n\nCommits: {likeliest}"
        left, shares = room, _RANK_SHARES[: len(shortlist)]
        for rank, commit in enumerate(shortlist[: len(shares)]):
            limit = int(left * shares[rank] / sum(shares[rank:]))
            diff = history.diff(commit.sha, 1)
            for hunk in ranked_hunks(diff, finding.text, limit, commit.path, commit.line):
                left -= 0 if hunk in hunks[commit.sha] else len(hunk)
                hunks[commit.sha][hunk] = None
    firsts = {shortlist[0].sha for _, shortlist in asked}
    for number, sha in enumerate(shas, 1):
        message = one_line(prose(history.commit(sha).message), 450 if sha in firsts else 160)
        sections[f"commit_{number}"] = "\n".join([message, *hunks[sha]])
    return Prompt(_INSTRUCTIONS, material(**{name: x for name, x in sections.items() if x}))
