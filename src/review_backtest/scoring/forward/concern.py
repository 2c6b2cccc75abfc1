"""What a finding says is wrong, apart from its subject: the names of the code that it cites.

Any commit that edits that code shares the subject, so only the rest is evidence.
"""

from collections.abc import Iterable

from review_backtest.git.code.functions import function_at
from review_backtest.git.code.tokens import NAME, without_comments
from review_backtest.git.lines import squeezed
from review_backtest.model.records import Finding
from review_backtest.scoring.forward.edits import relevant_kinds
from review_backtest.scoring.match.known_bug import cited_lines, quoted_code
from review_backtest.support.words import terms

_BESIDE = 5  # lines
# What findings and messages say of any code, whatever is wrong with it.
ANY_CODE = terms(
    "file function method class code line value variable name data use call return add new change "
    "make set get fix bug issue problem"
)
_LONGEST_TEXT = 6000


class Concern:
    def __init__(self, finding: Finding, text: str, source: list[str]) -> None:
        """`source` is the cited file after the change."""
        self.text = text[:_LONGEST_TEXT]
        self.kinds = relevant_kinds(self.text)
        cited, path = cited_lines(finding), finding.path or ""
        function = function_at(source, cited.start)
        span = function.lines if function else cited
        beside = range(cited.start - _BESIDE, cited.stop + _BESIDE)
        lines = [source[n - 1] for n in beside if (n in span or n in cited) and n <= len(source)]
        code = "\n".join(without_comments(lines, path))
        name = "".join(NAME.findall(function.name)[-1:]) if function else ""
        self.terms = terms(self.text) - ANY_CODE - terms(f"{code} {name} {path}")
        there = squeezed(code)
        self._suggestions = [quoted for quoted in quoted_code(self.text) if quoted not in there]

    def is_suggested(self, added: Iterable[str]) -> bool:
        """Whether these lines have code that the finding quotes, and that was not there."""
        after = squeezed("".join(added)) if self._suggestions else ""
        return any(code in after for code in self._suggestions)
