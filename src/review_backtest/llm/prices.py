"""What a call costs: by the program's own report, else the config's prices, else a price table."""

from collections.abc import Sequence

from review_backtest.llm.events import Event, claude_usage
from review_backtest.project.config import ModelConfig, Prices
from review_backtest.support.usage import Usage

DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-5.5"}
CHARACTERS_TO_A_TOKEN = 4

# For an estimate alone, where a program picks the model itself or is given a short name.
_LIKELY_MODELS = {
    "claude": DEFAULT_MODELS["anthropic"],
    "codex": DEFAULT_MODELS["openai"],
    "gemini": "gemini-3-pro-preview",
    "sonnet": DEFAULT_MODELS["anthropic"],
    "opus": "claude-opus-4-5",
    "haiku": "claude-haiku-4-5",
}


def priced(
    prices: Prices,
    tokens_in: int | None,
    tokens_out: int | None,
    model: str | None,
    cached: int = 0,
) -> Usage:
    """A call's usage with its cost, if that can be known. `cached` tokens are among those in."""
    usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out, model=model)
    if prices.is_free:
        usage.cost = 0
    elif tokens_in:
        usage.cost = _cost(prices, tokens_in, tokens_out or 0, model, cached)
    return usage


def with_cost(usage: Usage, prices: Prices) -> Usage:
    """The usage that a program reported, priced by its tokens if it gave no cost."""
    if usage.cost is not None:
        return usage
    cost = priced(prices, usage.input_tokens, usage.output_tokens, usage.model).cost
    return usage.model_copy(update={"cost": cost})


def usage_so_far(events: Sequence[Event]) -> Usage:
    """What Claude Code used before it was ended, from its messages, as there is no result."""
    # A message is printed once for each of its parts, under one id.
    messages = {
        message.get("id") or at: message
        for at, event in enumerate(events)
        if event.get("type") == "assistant" and isinstance(message := event.get("message"), dict)
    }
    total = Usage()
    for message in messages.values():
        usage = claude_usage(message)
        if not usage.input_tokens:
            continue
        tokens_in, tokens_out = usage.input_tokens, usage.output_tokens or 0
        cached = message["usage"].get("cache_read_input_tokens", 0)
        if (cost := _cost(Prices(), tokens_in, tokens_out, usage.model, cached)) is not None:
            total.input_tokens = (total.input_tokens or 0) + tokens_in
            total.output_tokens = (total.output_tokens or 0) + tokens_out
            total.cost, total.model = (total.cost or 0) + cost, usage.model
    return total


def estimate(config: ModelConfig, tokens_in: int, tokens_out: int) -> float | None:
    """Dollars for a call that has not been made."""
    model = config.model or DEFAULT_MODELS.get(config.kind, config.kind)
    return priced(config, tokens_in, tokens_out, _LIKELY_MODELS.get(model, model)).cost


def can_be_priced(config: ModelConfig) -> bool:
    """False if no call could be priced. These kinds report no cost, and no other model's name."""
    if config.kind not in ("anthropic", "openai", "codex"):
        return True
    return priced(config, 1, 1, config.model or DEFAULT_MODELS.get(config.kind)).cost is not None


def _cost(
    prices: Prices, tokens_in: int, tokens_out: int, model: str | None, cached: int
) -> float | None:
    if prices.input_price is not None and prices.output_price is not None:
        return (tokens_in * prices.input_price + tokens_out * prices.output_price) / 1e6
    if not model:
        return None
    import genai_prices  # slow to load, so only where it is needed. It uses no network

    tokens = genai_prices.Usage(
        input_tokens=tokens_in, cache_read_tokens=min(cached, tokens_in), output_tokens=tokens_out
    )
    try:
        return float(genai_prices.calc_price(tokens, model).total_price)
    except LookupError:
        return None
