"""The server's settings. Each is a flag and a `TURNKEEP_*` variable; the flag wins."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, CliPositionalArg, SettingsConfigDict, SettingsError

from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.store_url import StoreUrl, parse_store_url

ServiceName = Literal["history", "cache"]

_DEFAULT_ADDRESSES = {"history": "127.0.0.1:50051", "cache": "127.0.0.1:50052"}


class Settings(BaseSettings):
    """Runs Turnkeep's services. Each flag is also a variable: --max-entries is TURNKEEP_MAX_ENTRIES."""

    model_config = SettingsConfigDict(
        env_prefix="TURNKEEP_",
        env_ignore_empty=True,
        cli_prog_name="turnkeep-server",
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
        cli_exit_on_error=False,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )

    service: CliPositionalArg[Literal["history", "cache", "all"]]
    """history, cache, or all for both in one process."""

    listen: str | None = None
    """HOST:PORT or unix:PATH, when running one service. Port 0 takes a free one."""
    history_listen: str | None = None
    """History's address, unless --listen is given: 127.0.0.1:50051."""
    cache_listen: str | None = None
    """The cache's address, unless --listen is given: 127.0.0.1:50052."""

    store: SecretStr | None = None
    """The store's URL. With `all`, it serves each service that has none of its own."""
    history_store: SecretStr | None = None
    """History's store: sqlite:///.turnkeep/history.db."""
    cache_store: SecretStr | None = None
    """The cache's store: sqlite:///.turnkeep/cache.db."""
    require_store: bool = False
    """Refuse to start on a default store."""
    store_timeout: float = Field(default=5.0, gt=0, le=3600)
    """Seconds to wait for the store."""
    redis_prefix: str = Field(default="turnkeep", pattern=r"^[A-Za-z0-9_.:-]{1,64}$")
    """Starts every Redis key, so that deployments can share a server."""
    vector_index: Literal["auto", "vector-set", "query-engine"] = "auto"
    """How the cache searches Redis."""
    max_entries: int = Field(default=100_000, ge=1, le=2**40)
    """Cache entries that each tenant may hold."""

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
    embedding_max_tokens: int = Field(default=256, ge=8, le=8192)
    """The model's window. Longer prompts match only exactly. For an endpoint each byte counts as a token."""
    embedding_timeout: float = Field(default=10.0, gt=0, le=3600)
    """Seconds that a call waits for an embedding."""
    embedding_workers: int | None = Field(default=None, ge=1, le=256)
    """Embeddings at once: one a core (at most 8) for a local model, 16 for an endpoint."""
    embedding_queue: int = Field(default=64, ge=1)
    """Embeddings that may be running or waiting. More are refused."""

    tokens_file: Path | None = None
    """A file of bearer tokens, read again when it changes."""
    tokens: SecretStr | None = None
    """Bearer tokens, in the file's format with `;` between them. Prefer the variable."""
    allow_unauthenticated: bool = False
    """Listen beyond loopback with neither tokens nor mutual TLS."""
    tls_cert: Path | None = None
    """A PEM certificate chain. Turns TLS on."""
    tls_key: Path | None = None
    """That certificate's PEM key."""
    tls_client_ca: Path | None = None
    """Require a client certificate that this PEM authority signed."""

    max_concurrent_calls: int = Field(default=128, ge=1, le=10_000)
    """Calls that each service takes at once. More are refused."""
    shutdown_grace: float = Field(default=20.0, ge=0, le=3600)
    """Seconds that calls in flight get to finish after SIGTERM."""
    metrics_listen: str | None = None
    """HOST:PORT for Prometheus metrics. Off by default."""
    otlp_endpoint: SecretStr | None = None
    """The base URL of an OTLP/HTTP collector to send traces to. Needs the otel extra."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least level to log."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """auto is text on a terminal and JSON elsewhere."""

    def services(self) -> list[ServiceName]:
        return ["history", "cache"] if self.service == "all" else [self.service]

    def address_of(self, service: ServiceName) -> str:
        if self.listen and self.service == "all":
            raise StartupError("`all` needs an address for each: use --history-listen and --cache-listen.")
        own = self.history_listen if service == "history" else self.cache_listen
        return self.listen or own or _DEFAULT_ADDRESSES[service]

    def store_of(self, service: ServiceName) -> StoreUrl:
        own = self.history_store if service == "history" else self.cache_store
        for chosen in (own, self.store) if self.service == "all" else (self.store, own):
            # An empty flag is an unset shell variable, not a wish for the default.
            if chosen is not None:
                return parse_store_url(chosen.get_secret_value())
        if self.require_store:
            raise StartupError(f"No store is set for {service}: give --store or TURNKEEP_STORE.")
        return parse_store_url(f"sqlite:///.turnkeep/{service}.db")


def read_settings(arguments: list[str]) -> Settings:
    try:
        return Settings(_cli_parse_args=arguments)  # type: ignore[call-arg]
    except ValidationError as error:
        # Not the error's own text, which repeats the value.
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        where = name if name == "service" else f"--{name.replace('_', '-')} (TURNKEEP_{name.upper()})"
        raise StartupError(f"{where}: {problem['msg']}.") from None
    except SettingsError as error:
        raise StartupError(f"{_without_values(str(error))}. See --help.") from None


def _without_values(complaint: str) -> str:
    # The value after a mistyped flag may be a secret.
    head, marker, words = complaint.removeprefix("error parsing CLI: ").partition("unrecognized arguments:")
    flags = [word.partition("=")[0] for word in words.split() if word.startswith("--")]
    return " ".join([head + marker, *flags]).rstrip(":")
