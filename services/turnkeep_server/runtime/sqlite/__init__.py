"""What the SQLite stores share."""
