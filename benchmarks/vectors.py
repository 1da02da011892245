"""The server's own embedder with its default settings, and a file of the vectors that it has made."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from benchmarks.folders import KEPT
from turnkeep_server.cache.embedding import unit_vector
from turnkeep_server.cache.embedding.local import LocalModel
from turnkeep_server.cache.stores.interface import Vector
from turnkeep_server.runtime.logs import configure_logs
from turnkeep_server.runtime.settings import Settings

_FILE = KEPT / "vectors.db"
_BATCH = 500
_CHECKED = 5


def default_settings() -> Settings:
    # Constructed, not read: the servers under test do not see TURNKEEP_* variables either.
    return Settings.model_construct(service="cache")


class Vectors:
    def __init__(self) -> None:
        settings = default_settings()
        self.dimensions = settings.embedding_dimensions
        self._model = LocalModel(settings.model_copy(update={"embedding_timeout": 600}))
        configure_logs("error", "text")
        self._model.start()
        _FILE.parent.mkdir(parents=True, exist_ok=True)
        with closing(_open()) as saved, saved:
            saved.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            sample = saved.execute("SELECT text, vector FROM vectors WHERE vector != x'' LIMIT ?", [_CHECKED])
            if not all(self._still_gives(text, blob) for text, blob in sample.fetchall()):
                saved.execute("DELETE FROM vectors")

    def _still_gives(self, text: str, blob: bytes) -> bool:
        vector, old = self.embed(text), np.frombuffer(blob, np.float32)
        return vector is not None and vector.shape == old.shape and np.allclose(vector, old, atol=1e-5)

    def embed(self, text: str) -> Vector | None:
        """Always runs the model. None if it cannot see the text whole."""
        values = self._model.embed(text)
        return None if values is None else unit_vector(values, self.dimensions)

    def of(self, texts: Sequence[str]) -> dict[str, Vector]:
        """The vectors of those texts that have one, made only if the file lacks them."""
        blobs: dict[str, bytes] = {}
        with closing(_open()) as saved:
            for start in range(0, len(texts), _BATCH):
                batch = texts[start : start + _BATCH]
                query = f"SELECT text, vector FROM vectors WHERE text IN ({','.join('?' * len(batch))})"
                blobs.update(saved.execute(query, batch))
                new = {text: self._blob(text) for text in batch if text not in blobs}
                with saved:
                    saved.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", new.items())
                blobs.update(new)
        return {text: np.frombuffer(blobs[text], np.float32) for text in texts if blobs[text]}

    def _blob(self, text: str) -> bytes:
        vector = self.embed(text)
        return b"" if vector is None else vector.tobytes()


def _open() -> sqlite3.Connection:
    return sqlite3.connect(_FILE, timeout=60)
