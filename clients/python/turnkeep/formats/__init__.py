"""Converters between Turnkeep's messages and other formats, one module a format."""
