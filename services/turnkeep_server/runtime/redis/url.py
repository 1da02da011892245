"""Reads a Redis URL. No complaint repeats any of it, since a password can be anywhere in a mistyped one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from turnkeep_server.runtime.errors import StartupError

_DEFAULT_PORT = 6379
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_MALFORMED = (
    "The Redis URL must be SCHEME://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?OPTIONS], "
    "with any of / ? # @ [ ] % in the password percent-encoded."
)


class Address(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class RedisUrl:
    seeds: list[Address]
    cluster: bool
    tls: bool
    database: int
    options: dict[str, Any] = field(repr=False)  # Arguments of the driver's connection.


def parse_redis_url(text: str) -> RedisUrl:
    try:
        url = urlsplit(text)
        seeds = [_address(each) for each in url.netloc.rpartition("@")[2].split(",")]
        database = int(url.path.removeprefix("/") or 0)
        query = dict(parse_qsl(url.query, keep_blank_values=True, strict_parsing=True))
    except ValueError:
        raise StartupError(_MALFORMED) from None
    if url.fragment or database < 0:
        raise StartupError(_MALFORMED)
    cluster, tls = url.scheme.endswith("+cluster"), url.scheme.startswith("rediss")
    if cluster and database:
        raise StartupError("A Redis Cluster has only database 0: use --redis-prefix to share one.")
    if len(seeds) > 1 and not cluster:
        raise StartupError("Only a redis+cluster:// or rediss+cluster:// URL can name several hosts.")
    login = {"username": unquote(url.username or "") or None, "password": unquote(url.password or "") or None}
    return RedisUrl(seeds, cluster, tls, database, {"db": database, **login, **_options(query, tls)})


def _address(text: str) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    parts.hostname.encode("idna")  # Fails here, on an empty or overlong label, and not at each connection.
    return Address(parts.hostname, parts.port or _DEFAULT_PORT)


def _options(query: dict[str, str], tls: bool) -> dict[str, Any]:
    protocol = query.pop("protocol", "2")
    if protocol not in ("2", "3"):
        raise StartupError("The Redis URL's protocol must be 2 or 3.")
    options: dict[str, Any] = {"protocol": int(protocol)}
    if tls:
        check_hostname = query.pop("ssl_check_hostname", "true").lower()
        if check_hostname not in ("true", "false"):
            raise StartupError("The Redis URL's ssl_check_hostname must be true or false.")
        options["ssl_check_hostname"] = check_hostname == "true"
        for name in _TLS_FILES:
            if name in query:
                options[name] = query.pop(name)
                if not Path(options[name]).is_file():
                    raise StartupError(f"The Redis URL's {name} does not name a file.")
    if query:
        raise StartupError(
            "The Redis URL has an unknown option. It takes protocol and, with rediss, "
            f"{', '.join(_TLS_FILES)} and ssl_check_hostname."
        )
    return options
