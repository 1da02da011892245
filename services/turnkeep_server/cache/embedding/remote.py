"""An OpenAI-compatible embeddings endpoint."""

from numpy.typing import ArrayLike

from turnkeep_server.cache.embedding.errors import embedder_unavailable
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.logs import log
from turnkeep_server.runtime.remote_endpoint import EndpointError, RemoteEndpoint
from turnkeep_server.runtime.settings import Settings


class RemoteModel:
    def __init__(self, settings: Settings) -> None:
        assert settings.embedding_url
        self._endpoint = RemoteEndpoint(settings.embedding_url, settings.embedding_api_key, name="embedding")
        if "embedding_model" not in settings.model_fields_set:
            raise StartupError("--embedding-url needs --embedding-model, and its --embedding-dimensions.")
        self._name = settings.embedding_model
        self._max_bytes = settings.embedding_max_tokens
        self._timeout = settings.embedding_timeout
        self._options: dict[str, object] = {"model": self._name, "encoding_format": "float"}
        # Only when asked: a model that cannot shorten its vectors refuses the field.
        if settings.embedding_send_dimensions:
            self._options["dimensions"] = settings.embedding_dimensions
        self.identity: tuple[str, ...] = ("remote", *self._endpoint.identity, self._name)

    def start(self) -> None:
        log.info("embedder.ready", model=self._name)

    def is_too_long(self, text: str) -> bool:
        # Its tokenizer is unknown, and some endpoints cut long input silently. No token is under a byte.
        return len(text.encode()) > self._max_bytes

    def embed(self, text: str) -> ArrayLike | None:
        if self.is_too_long(text):
            return None
        body = self._options | {"input": text}
        try:
            reply = self._endpoint.post("embeddings", body, seconds_left(self._timeout))
            return [float(value) for value in reply["data"][0]["embedding"]]
        except EndpointError as error:
            raise embedder_unavailable(f"its endpoint {error}") from None
        except (LookupError, TypeError, ValueError, OverflowError):
            raise embedder_unavailable("its endpoint's reply is not an embedding") from None
