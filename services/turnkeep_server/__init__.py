"""The Turnkeep services. Run them with `turnkeep-server`; nothing here is importable API."""
