"""Scores cache settings against a user's labelled pairs of prompts."""
