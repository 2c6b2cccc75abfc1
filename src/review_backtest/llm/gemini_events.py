"""Reading what `gemini --output-format=stream-json` printed."""

from review_backtest.llm.events import Event, json_lines
from review_backtest.llm.prices import priced
from review_backtest.llm.transcripts import read_transcript
from review_backtest.project.config import Prices
from review_backtest.support.markdown import one_line
from review_backtest.support.processes import Finished
from review_backtest.support.usage import Usage

# It exits with the HTTP status, of which a byte is left, or with 41 without a login.
_EXIT_STATUS = {status % 256: status for status in (401, 403, 429, 503)} | {41: 401}


class GeminiSession:
    def __init__(self, done: Finished) -> None:
        self._done, self._events = done, json_lines(done.stdout)
        self._result = next(reversed(self._of("result")), {})
        self.status = _EXIT_STATUS.get(done.code)

    @property
    def said(self) -> list[str]:
        """Its messages. Each comes in pieces, and ends at a call of a tool."""
        said: list[list[str]] = [[]]
        for event in self._events:
            if event.get("type") == "message" and event.get("role") == "assistant":
                said[-1].append(event["content"])
            elif event.get("type") == "tool_use":
                said.append([])
        return list(map("".join, said))

    @property
    def failure(self) -> str | None:
        """Why it did not finish. Stopped in a loop, it warns and then reports success."""
        errors = self._of("error")
        if self._done.code or self._result.get("status") != "success":
            last = errors[-1].get("message") if errors else self._done.complaint
            return str(self._result.get("error", {}).get("message") or last or "no output")
        steps = [e for e in self._events if e.get("type") in ("message", "error")]
        return str(steps[-1].get("message")) if errors and steps[-1] is errors[-1] else None

    @property
    def denied(self) -> list[str]:
        described = (
            f"{call.tool}({one_line(str(call.given.get('command', '')), 200)})"
            for call in read_transcript(self._done.stdout).calls.values()
            if call.denied
        )
        return list(dict.fromkeys(described))

    def usage(self, prices: Prices) -> Usage:
        stats = self._result.get("stats") or {}
        models, tokens_in = stats.get("models") or {}, stats.get("input_tokens", 0)
        tokens_out = stats.get("total_tokens", 0) - tokens_in  # `output_tokens` omits its thinking
        model = max(models, key=lambda name: models[name].get("total_tokens", 0), default=None)
        return priced(prices, tokens_in or None, tokens_out or None, model, stats.get("cached", 0))

    def _of(self, kind: str) -> list[Event]:
        return [event for event in self._events if event.get("type") == kind]
