"""An OpenAI-compatible embeddings endpoint."""

from urllib.parse import urlsplit

import openai
from numpy.typing import ArrayLike

from turnkeep_server.cache.embedding.errors import embedder_unavailable
from turnkeep_server.runtime.call import seconds_left
from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.logs import log
from turnkeep_server.runtime.settings import Settings


class RemoteModel:
    def __init__(self, settings: Settings) -> None:
        assert settings.embedding_url
        url = settings.embedding_url.get_secret_value().rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise StartupError("--embedding-url must start with http:// or https://.")
        if "embedding_model" not in settings.model_fields_set:
            raise StartupError("--embedding-url needs --embedding-model, and its --embedding-dimensions.")
        self._name = settings.embedding_model
        self._max_bytes = settings.embedding_max_tokens
        self._timeout = settings.embedding_timeout
        # Always a key of our own, or the client would send OPENAI_API_KEY to this endpoint.
        key = settings.embedding_api_key.get_secret_value() if settings.embedding_api_key else "none"
        try:
            parts = urlsplit(url)
            self._client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
        except Exception:
            raise StartupError("--embedding-url is not a valid URL.") from None
        self.identity: tuple[str, ...] = ("remote", parts.netloc.rpartition("@")[2], parts.path, self._name)

    def start(self) -> None:
        log.info("embedder.ready", model=self._name)

    def embed(self, text: str) -> ArrayLike | None:
        # Its tokenizer is unknown, and some endpoints cut long input silently. No token is under a byte.
        if len(text.encode()) > self._max_bytes:
            return None
        try:
            reply = self._client.embeddings.create(
                model=self._name, input=text, encoding_format="float", timeout=seconds_left(self._timeout)
            )
            return [float(value) for value in reply.data[0].embedding]
        except openai.APIStatusError as error:
            raise embedder_unavailable(f"its endpoint answered HTTP {error.status_code}") from None
        except openai.APIConnectionError:
            raise embedder_unavailable("its endpoint did not answer in time") from None
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError, OverflowError):
            raise embedder_unavailable("its endpoint's reply is not an embedding") from None
