"""The server's certificate, and the authority for clients' certificates. Both follow their files."""

import ssl

import grpc

from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.logs import log
from turnkeep_server.runtime.settings.serving import ServingSettings


class Certificates:
    def __init__(self, settings: ServingSettings) -> None:
        if not (settings.tls_cert and settings.tls_key):
            raise StartupError("TLS needs both --tls-cert and --tls-key.")
        self._cert, self._key, self._client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
        self._contents = self._read()
        self._current = self._checked()

    def credentials(self) -> grpc.ServerCredentials:
        served = self._current

        def renewed() -> grpc.ServerCertificateConfiguration | None:
            """gRPC asks at each handshake."""
            nonlocal served
            previous, served = served, self._current
            return None if served is previous else served

        mutual = self._client_ca is not None
        return grpc.dynamic_ssl_server_credentials(served, renewed, require_client_authentication=mutual)  # type: ignore[arg-type]

    def reload(self) -> None:
        """Files that have turned bad, or are half replaced, leave the last good ones in force."""
        contents = self._read()
        if contents != self._contents:
            self._contents = contents
            try:
                self._current = self._checked()
            except StartupError as error:
                log.error("tls.reload_failed", problem=str(error))
            else:
                log.info("tls.reloaded")

    def _read(self) -> tuple[bytes, bytes, bytes | None]:
        try:
            authority = self._client_ca.read_bytes() if self._client_ca else None
            return self._key.read_bytes(), self._cert.read_bytes(), authority
        except OSError as error:
            raise StartupError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def _checked(self) -> grpc.ServerCertificateConfiguration:
        # gRPC would report a bad file only as a failure to bind.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        problem = f"{self._cert} and {self._key} must be a PEM certificate and its unencrypted key."
        try:
            context.load_cert_chain(self._cert, self._key, password="")
            if self._client_ca:
                problem = f"{self._client_ca} must hold PEM certificates."
                context.load_verify_locations(self._client_ca)
        except OSError:
            raise StartupError(problem) from None
        context.verify_mode = ssl.CERT_REQUIRED if self._client_ca else ssl.CERT_NONE
        self.context = context  # The same files, for a server that is not gRPC's.
        key, cert, authority = self._contents
        return grpc.ssl_server_certificate_configuration([(key, cert)], authority)
