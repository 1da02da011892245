"""Moves whole sessions between files and HistoryService."""
