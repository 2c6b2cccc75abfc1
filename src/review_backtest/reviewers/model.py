"""One call to a model, with a prompt file and the diff."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, NonNegativeFloat, PositiveInt

from review_backtest.config import AnyCase, ModelConfig
from review_backtest.errors import ReviewError
from review_backtest.llm.backends import open_backend
from review_backtest.llm.port import Backend, ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.records import Severity
from review_backtest.reviewers.events import provider_error
from review_backtest.reviewers.naming import staged_name
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage


class SingleCallOptions(ReviewerOptions):
    prompt: str  # a file in the project
    backend: Annotated[Literal["claude", "anthropic", "openai", "command"], AnyCase] = "claude"
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    run: str | None = None
    max_tokens: PositiveInt | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None


class _Finding(BaseModel):
    path: str
    line: int | None
    severity: Severity
    perspective: str | None
    title: str
    description: str


class _Findings(BaseModel):
    findings: list[_Finding]


class SingleCall(Reviewer):
    Options = SingleCallOptions
    options: SingleCallOptions
    paid = True
    needs_workspace = False

    def files(self, root: Path) -> Iterable[str]:
        return [self.options.prompt]

    def check(self) -> None:
        self._backend(Path.cwd(), None)

    def review(self, stage: Stage) -> Review:
        # The prompt first, then whatever else `files` names, since the model has no tools.
        names = dict.fromkeys([staged_name(self.options.prompt), *stage.files])
        texts = [stage.files[name].content.decode("utf-8-sig", errors="replace") for name in names]
        try:
            diff = stage.diff.read_bytes().decode(errors="replace")
            prompt = Prompt("\n\n".join([*texts, ONLY_DATA]), material(diff=diff))
            stage.transcript += [prompt.instructions, prompt.material]
            backend = self._backend(stage.root, stage.timeout)
            answer = backend.complete(prompt, _Findings.model_json_schema())
        except ModelError as error:
            raise provider_error(str(error), error.usage, error.status) from None
        stage.transcript.append(answer.text)
        return Review(answer.text, answer.usage)

    def _backend(self, folder: Path, timeout: float | None) -> Backend:
        keys = self.options.model_dump(include=set(ModelConfig.model_fields))
        config = ModelConfig.model_validate({**keys, "kind": self.options.backend, "timeout": timeout})
        return open_backend(config, folder)
