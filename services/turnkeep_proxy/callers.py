"""Who is calling: whether to serve them, under which tenant, and with whose key at the provider."""

import hashlib
import ipaddress
from dataclasses import dataclass

import grpc
from starlette.datastructures import Headers

from turnkeep_proxy.errors import Refusal, invalid
from turnkeep_proxy.settings import ProxySettings, split_names
from turnkeep_server.runtime.errors import CallError, StartupError
from turnkeep_server.runtime.serving.access import Access
from turnkeep_server.runtime.serving.listening import is_local

KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_STATUSES = {grpc.StatusCode.UNAUTHENTICATED: 401, grpc.StatusCode.PERMISSION_DENIED: 403}


@dataclass(frozen=True)
class Caller:
    tenant: str
    key_digest: str
    service_token: str | None


class Callers:
    def __init__(self, settings: ProxySettings) -> None:
        self.access = Access(settings)
        self.shares_account = settings.upstream_api_key is not None
        if self.shares_account != (settings.tokens is not None or settings.tokens_file is not None):
            raise StartupError(
                "--upstream-api-key and --tokens-file (or --tokens) go together: callers then present a "
                "token, and the proxy pays with its key."
            )
        local = is_local(settings.listen)
        if not (local or self.access.authenticates or settings.allow_unauthenticated):
            raise StartupError(
                f"{settings.listen} is open beyond this machine, to anyone with a key. Set "
                "--upstream-api-key and --tokens-file, or --tls-client-ca, or --allow-unauthenticated "
                "if that is meant."
            )
        names = {"localhost", settings.listen.rpartition(":")[0], *split_names(settings.allowed_hosts)}
        checks_host = local and not settings.listen.startswith("unix:")
        self._host_names = {name.lower() for name in names} if checks_host else None
        self._own_token = settings.token.get_secret_value() if settings.token else None

    def identify(self, headers: Headers) -> Caller:
        self._refuse_browsers(headers)
        keys = sorted({_key(name, value) for name in KEY_HEADERS for value in headers.getlist(name)})
        # All of them, since the provider decides which one it reads.
        digest = hashlib.sha256("\n".join(keys).encode("latin-1")).hexdigest()
        if not self.shares_account:
            if "turnkeep-tenant" in headers:
                raise invalid("Here your key is your tenant: leave out Turnkeep-Tenant.", "Turnkeep-Tenant")
            return Caller(f"key-{digest}", digest, self._own_token)
        token = keys[0] if len(keys) == 1 else ""
        return Caller(self._tenant_of(token, headers), digest, self._own_token or token)

    def _tenant_of(self, token: str, headers: Headers) -> str:
        tenants = [("turnkeep-tenant", name) for name in headers.getlist("turnkeep-tenant")]
        metadata = [("authorization", f"Bearer {token}"), *tenants]
        try:
            grant = self.access.authenticate(metadata)
            tenant = self.access.tenant(metadata, grant)
        except CallError as error:
            status = _STATUSES.get(error.code, 400)
            raise Refusal(
                status, "invalid_api_key" if status == 401 else "invalid_tenant", str(error)
            ) from None
        if grant.read_only:
            raise Refusal(403, "read_only", "The token is read-only, and a call to the provider is paid for.")
        return tenant

    def _refuse_browsers(self, headers: Headers) -> None:
        """A web page can send requests to loopback, and can have its own name resolve to it."""
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise Refusal(403, "browser_refused", "The proxy serves programs, and no web page.")
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._host_names is not None and name not in self._host_names and not _is_address(name):
            raise Refusal(
                403, "host_refused", "Call the proxy by its address, or list the name in --allowed-hosts."
            )


def _key(header: str, value: str) -> str:
    scheme, _, rest = value.partition(" ")
    return rest.strip() if header == "authorization" and scheme.lower() == "bearer" else value


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
