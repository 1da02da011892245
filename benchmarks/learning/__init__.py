"""Replays labelled questions through a cache that learns."""
