"""The cache's own settings."""

from typing import Literal

from pydantic import BaseModel, Field


class CacheSettings(BaseModel, use_attribute_docstrings=True):
    vector_index: Literal["auto", "vector-set", "query-engine"] = "auto"
    """How the cache searches Redis."""
    max_entries: int = Field(default=100_000, ge=1, le=2**40)
    """Cache entries that each tenant may hold."""
