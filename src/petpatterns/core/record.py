"""Typed values that are stored."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Named values. One that is never set is not stored."""

    model_config = ConfigDict(arbitrary_types_allowed=True, frozen=True, defer_build=True)

    def present(self) -> Iterator[tuple[str, Any]]:
        return ((name, value) for name, value in self if value is not None)
