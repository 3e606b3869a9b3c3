"""The base of every table in a scenario file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Unknown keys, text for a number, NaN and infinity are all errors."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)
