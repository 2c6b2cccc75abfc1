"""Where a page's links lead: to the server's routes, or to the files saved beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Links:
    """None stands for a page that only the server has."""

    served: bool = False
    results: str = ""  # the way from a saved page to backtest/results/

    def run(self, name: str | None, *place: int | None) -> str | None:
        """`place` narrows it to a case, to one of its trials, and to a finding in that."""
        if not name:
            return None
        page = f"/runs/{quote(name)}" if self.served else f"{self.results}{quote(name)}.html"
        numbers = "".join(f"-{number}" for number in place if number is not None)
        return f"{page}#case{numbers}" if numbers else page

    def reviewer(self, name: str, base: str | None = None, new: str | None = None) -> str | None:
        """With two versions, it leads to the edit between them."""
        edit = f"?{urlencode({'base': base, 'new': new})}#edit" if base and new else ""
        return self._route(f"/reviewers/{quote(name, safe='')}{edit}")

    def comparison(self, base: str, new: str) -> str | None:
        return self._route(f"/compare?{urlencode({'base': base, 'new': new})}")

    def ranking(self, runs: Sequence[str]) -> str | None:
        return self._route(f"/ranking?{urlencode({'run': runs}, doseq=True)}")

    def gate(self, name: str) -> str | None:
        return self._route(f"/gate/{quote(name)}")

    def improvement(self, name: str) -> str | None:
        return self._route(f"/improve/{quote(name)}")

    def _route(self, address: str) -> str | None:
        return address if self.served else None


SERVED = Links(served=True)
IN_A_SUBFOLDER = Links(results="../")
