"""Turnkeep as the history store of agent frameworks. Each module needs the extra of its name."""
