"""Shares, money, times and counts, as every message and report writes them."""


def percent(share: float | None) -> str:
    """A whole percentage that shows 0% and 100% only when they are exact."""
    if share is None:
        return "n/a"
    whole = int(share * 100 + 0.5)
    return f"{min(max(whole, 1), 99) if 1e-9 < share < 1 - 1e-9 else whole}%"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 90:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def case_list(numbers: list[int], most: int = 20) -> str:
    more = f" and {len(numbers) - most} more" if len(numbers) > most else ""
    return f"Case{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:most]))}{more}"
