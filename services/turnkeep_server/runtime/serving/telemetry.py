"""Prometheus metrics and OpenTelemetry spans for calls. Neither names a tenant, a user or a session."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import grpc
from prometheus_client import Counter, Histogram, disable_created_metrics

from turnkeep_server.runtime.errors import StartupError
from turnkeep_server.runtime.serving.access import Metadata

SECONDS_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

disable_created_metrics()  # type: ignore[no-untyped-call]
_LABELS = ("grpc_type", "grpc_service", "grpc_method")
_STARTED = Counter("grpc_server_started_total", "Calls started.", _LABELS)
_HANDLED = Counter("grpc_server_handled_total", "Calls finished, by status.", (*_LABELS, "grpc_code"))
_SECONDS = Histogram("grpc_server_handling_seconds", "Time a call took.", _LABELS, buckets=SECONDS_BUCKETS)


class MethodMetrics:
    def __init__(self, kind: str, service: str, method: str) -> None:
        self._labels = kind, service, method
        self.started = _STARTED.labels(*self._labels)
        self._succeeded = _HANDLED.labels(*self._labels, "OK")
        self._seconds = _SECONDS.labels(*self._labels)

    def finished(self, code: grpc.StatusCode, seconds: float) -> None:
        (self._succeeded if code is grpc.StatusCode.OK else _HANDLED.labels(*self._labels, code.name)).inc()
        self._seconds.observe(seconds)


class Tracing:
    def __init__(self, endpoint: str) -> None:
        if not endpoint.startswith(("http://", "https://")):
            raise StartupError("--otlp-endpoint must start with http:// or https://.")
        try:
            from opentelemetry import propagate, trace
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import OTELResourceDetector, Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            raise StartupError(
                '--otlp-endpoint needs the otel extra: pip install ".[server,otel]".'
            ) from None
        # Merged last, so that OTEL_SERVICE_NAME wins.
        resource = Resource.create({"service.name": "turnkeep"}).merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource)
        exporter = OTLPSpanExporter(endpoint=f"{endpoint.rstrip('/')}/v1/traces", timeout=3)
        provider.add_span_processor(BatchSpanProcessor(exporter))
        self.close: Callable[[], None] = provider.shutdown
        self._tracer = provider.get_tracer("turnkeep")
        self._extract = propagate.extract
        self._trace = trace

    def span(self, service: str, method: str, metadata: Metadata) -> AbstractContextManager[Any]:
        attributes = {"rpc.system": "grpc", "rpc.service": service, "rpc.method": method}
        return self._server_span(f"{service}/{method}", metadata, attributes)

    def http_span(self, headers: Metadata) -> AbstractContextManager[Any]:
        return self._server_span("turnkeep.proxy", headers, {})

    def _server_span(
        self, name: str, metadata: Metadata, attributes: dict[str, str]
    ) -> AbstractContextManager[Any]:
        return self._tracer.start_as_current_span(
            name,
            context=self._extract(dict(metadata)),
            kind=self._trace.SpanKind.SERVER,
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        )

    def finish(self, code: grpc.StatusCode, request_id: str) -> str:
        """Returns the trace's id."""
        failure = None if code is grpc.StatusCode.OK else code.name
        return self._finish({"rpc.grpc.status_code": code.value[0]}, request_id, failure)

    def finish_http(self, route: str, status: int, request_id: str) -> str:
        attributes: dict[str, str | int] = {"http.route": route, "http.response.status_code": status}
        return self._finish(attributes, request_id, str(status) if status >= 500 else None)

    def _finish(self, attributes: Mapping[str, str | int], request_id: str, failure: str | None) -> str:
        span = self._trace.get_current_span()
        span.set_attributes({**attributes, "turnkeep.request_id": request_id})
        if failure:
            span.set_status(self._trace.StatusCode.ERROR, failure)
        return self._trace.format_trace_id(span.get_span_context().trace_id)
