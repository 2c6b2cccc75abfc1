"""Reading what `codex exec --json` printed."""

from review_backtest.llm.events import Event, json_lines
from review_backtest.llm.prices import priced
from review_backtest.project.config import Prices
from review_backtest.support.markdown import one_line
from review_backtest.support.processes import Finished
from review_backtest.support.usage import Usage

_SANDBOX_ADVICE = (
    "If its own sandbox cannot start, install bubblewrap and allow user namespaces; on "
    "Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
)


class CodexSession:
    def __init__(self, done: Finished) -> None:
        self._done, self._events = done, json_lines(done.stdout)

    @property
    def said(self) -> list[str]:
        return [item["text"] for item in self._items("agent_message")]

    def usage(self, prices: Prices, model: str | None) -> Usage:
        """Its events do not name the model."""
        tallies = [event.get("usage") or {} for event in self._of("turn.completed")]
        tokens_in, tokens_out, cached = (
            sum(tally.get(name, 0) for tally in tallies)
            for name in ("input_tokens", "output_tokens", "cached_input_tokens")
        )
        return priced(prices, tokens_in or None, tokens_out or None, model, cached)

    @property
    def failure(self) -> str | None:
        """Why it did not finish, if it did not."""
        if failed := self._of("turn.failed"):
            return str(failed[-1]["error"]["message"])
        if self._done.code:
            return f"it exited with {self._done.code}: {self._done.complaint or 'no output'}"
        return None if self._of("turn.completed") else "it ended before its turn was complete"

    @property
    def blindness(self) -> str | None:
        """Why it saw no code, if no command worked. It still answers then, and exits with 0."""
        commands = self._items("command_execution")
        outputs = [command.get("aggregated_output", "").strip() for command in commands]
        if not any(outputs) or any(command.get("status") == "completed" for command in commands):
            return None
        output = one_line(max(outputs, key=bool), 200)
        return f"every command that it ran failed: {output} {_SANDBOX_ADVICE}"

    @property
    def idleness(self) -> str | None:
        """Set if it shows no use of a tool. A command that is denied at once leaves no event."""
        if self._items("command_execution") or self._items("mcp_tool_call"):
            return None
        return f"it ran no command, so it cannot have seen the change. {_SANDBOX_ADVICE}"

    def _of(self, kind: str) -> list[Event]:
        return [event for event in self._events if event.get("type") == kind]

    def _items(self, kind: str) -> list[Event]:
        items = (event["item"] for event in self._of("item.completed"))
        return [item for item in items if item.get("type") == kind]
