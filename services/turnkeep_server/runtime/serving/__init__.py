"""Takes calls: addresses, TLS, access, admission and telemetry."""
