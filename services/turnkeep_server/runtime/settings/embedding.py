"""The embedder's settings."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr


class EmbeddingSettings(BaseModel, use_attribute_docstrings=True):
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face id or a folder; with --embedding-url, that endpoint's model."""
    embedding_file: str = "onnx/model_quantized.onnx"
    """The ONNX file within a local model."""
    embedding_pooling: Literal["mean", "cls"] = "mean"
    """How a local model's token vectors become one."""
    embedding_url: SecretStr | None = None
    """The base URL of an OpenAI-compatible embeddings endpoint, in place of a local model."""
    embedding_api_key: SecretStr | None = None
    """That endpoint's key. Prefer the variable."""
    embedding_dimensions: int = Field(default=384, ge=1, le=8192)
    """The width of the model's vectors."""
    embedding_send_dimensions: bool = False
    """Ask the endpoint for vectors of that width, as `dimensions`. Only some models can shorten theirs."""
    embedding_max_tokens: int = Field(default=256, ge=8, le=8192)
    """The model's window. Longer prompts match only exactly. For an endpoint each byte counts as a token."""
    embedding_timeout: float = Field(default=10.0, gt=0, le=3600)
    """Seconds that a call waits for an embedding."""
    embedding_workers: int | None = Field(default=None, ge=1, le=256)
    """Embeddings at once: one a core (at most 8) for a local model, 16 for an endpoint."""
    embedding_queue: int = Field(default=64, ge=1)
    """Embeddings that may be running or waiting. More are refused."""
