"""What a review or a call to a model took."""

from pydantic import BaseModel


class Usage(BaseModel):
    """What one review or model call took. None means unknown, which is not zero."""

    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # US dollars
    model: str | None = None
