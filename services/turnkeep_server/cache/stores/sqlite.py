"""The cache in SQLite, on disk or in memory, searched with numpy."""

import itertools
import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from turnkeep_server.cache.stores.interface import OPEN_MS, Claim, Entry, EntryKey, Probe, Vector
from turnkeep_server.cache.stores.matrix import Matrix
from turnkeep_server.runtime.call import now_us
from turnkeep_server.runtime.checks import MIB
from turnkeep_server.runtime.sqlite.database import Database, column

_APPLICATION_ID = int.from_bytes(b"TkCa")
_MATRIX_BYTES = 256 * MIB
_ROUNDS_BEFORE_REBUILD = 3
_KEY = "tenant = ? AND partition = ? AND prompt_digest = ?"
_KEY_COLUMNS = "tenant TEXT NOT NULL, partition TEXT NOT NULL, prompt_digest TEXT NOT NULL"
_ENTRY = "tenant, partition, prompt_digest, prompt, response, vector, stored_us, reports"
# A `+` before expire_us, below, keeps SQLite from choosing the index on it.
_LABELLED = "id IN (SELECT entry FROM labels WHERE tenant = ? AND label = ?)"
_VERSION_1 = (
    # Ids only rise, so that a matrix catches up, with other processes too, by reading past its last one.
    f"""CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, {_KEY_COLUMNS}, expire_us INTEGER NOT NULL,
        stored_us INTEGER NOT NULL, reports TEXT NOT NULL, vector BLOB, prompt TEXT NOT NULL,
        response BLOB NOT NULL, UNIQUE (tenant, partition, prompt_digest))""",
    "CREATE INDEX entries_of_partition ON entries (partition)",
    "CREATE INDEX entries_of_tenant ON entries (tenant, expire_us)",
    "CREATE INDEX entries_expiring ON entries (expire_us)",
    """CREATE TABLE labels (
        tenant TEXT NOT NULL, label TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
        PRIMARY KEY (tenant, label, entry)) WITHOUT ROWID""",
    "CREATE INDEX labels_of_entry ON labels (entry)",
    f"""CREATE TABLE claims ({_KEY_COLUMNS}, holder TEXT NOT NULL, lease_end_us INTEGER NOT NULL,
        PRIMARY KEY (tenant, partition, prompt_digest))""",
    "CREATE TABLE epochs (tenant TEXT PRIMARY KEY, epoch INTEGER NOT NULL)",
    """CREATE TABLE counters (tenant TEXT NOT NULL, name TEXT NOT NULL, amount INTEGER NOT NULL,
        PRIMARY KEY (tenant, name))""",
)


class SqliteCacheStore:
    def __init__(self, path: Path | None, *, timeout: float, max_entries: int) -> None:
        self._database = Database(
            path, application_id=_APPLICATION_ID, migrations=[_VERSION_1], timeout=timeout
        )
        self._max_entries = max_entries
        # Used only within `reading`, whose lock guards it. A matrix over the budget is kept alone.
        self._matrices: LRUCache[str, Matrix] = LRUCache(
            _MATRIX_BYTES, lambda each: min(each.bytes, _MATRIX_BYTES)
        )
        with self._database.reading() as db:
            self._grown = set(column(db, "SELECT DISTINCT tenant FROM entries"))

    def probe(self, key: EntryKey, *, for_ticket: bool = False) -> Probe:
        now = now_us()
        with self._database.reading() as db:
            row = db.execute(
                f"SELECT {_ENTRY} FROM entries WHERE {_KEY} AND expire_us > ?", (*key, now)
            ).fetchone()
            if row and not for_ticket:
                return Probe(_entry(row), "", 0)
            lease_left_ms = max(-((now - _lease_end(db, key)) // 1000), 0)
            return Probe(_entry(row) if row else None, _epoch(db, key.tenant), lease_left_ms)

    def nearest(
        self, tenant: str, partition: str, vector: Vector, limit: int, max_distance: float
    ) -> list[Entry]:
        now = now_us()
        with self._database.reading() as db:
            matrix = self._matrices.get(partition)
            for round_ in itertools.count(1):
                if (
                    matrix is None
                    or round_ == _ROUNDS_BEFORE_REBUILD
                    or not _catch_up(db, matrix, partition, now)
                ):
                    matrix = self._rebuild(db, partition, len(vector), now)
                ids = matrix.closest(vector, limit)
                marks = ",".join("?" * len(ids))
                sql = f"SELECT id, {_ENTRY} FROM entries WHERE id IN ({marks}) AND +expire_us > ?"
                live = {row[0]: _entry(row[1:]) for row in db.execute(sql, (*ids, now))}
                if len(live) == len(ids):
                    break
                matrix.bury([each for each in ids if each not in live])
            return list(live.values())

    def _rebuild(self, db: sqlite3.Connection, partition: str, dimensions: int, now: int) -> Matrix:
        matrix = Matrix(
            column(db, "SELECT count(*) FROM entries WHERE partition = ?", partition)[0], dimensions
        )
        _catch_up(db, matrix, partition, now)
        self._matrices.pop(partition, None)
        # Most partitions are one conversation's and empty: not worth remembering.
        if matrix.last_id:
            self._matrices[partition] = matrix
        return matrix

    def put(self, entry: Entry, labels: Sequence[str], ttl_ms: int, epoch: str | None) -> bool:
        key = entry.key
        vector = None if entry.vector is None else entry.vector.astype("<f4").tobytes()
        with self._database.writing() as db:
            if epoch is not None and epoch != _epoch(db, key.tenant):
                return False
            now = now_us()
            reports = _reports(db, key) or "{}"
            db.execute(f"DELETE FROM entries WHERE {_KEY}", key)
            db.execute(f"DELETE FROM claims WHERE {_KEY}", key)
            row_id = db.execute(
                f"INSERT INTO entries ({_ENTRY}, expire_us) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*key, entry.prompt, entry.response, vector, entry.stored_us, reports, now + ttl_ms * 1000),
            ).lastrowid
            db.executemany(
                "INSERT INTO labels VALUES (?, ?, ?)", [(key.tenant, each, row_id) for each in labels]
            )
        self._grown.add(key.tenant)
        return True

    def claim(self, key: EntryKey, holder: str, lease_ms: int) -> Claim:
        with self._database.writing() as db:
            now, lease_end = now_us(), _lease_end(db, key)
            if _reports(db, key) is not None:
                return Claim.STORED
            if now < lease_end + OPEN_MS * 1000:
                return Claim.HELD if now < lease_end else Claim.OPEN
            db.execute("REPLACE INTO claims VALUES (?, ?, ?, ?, ?)", (*key, holder, now + lease_ms * 1000))
            return Claim.GRANTED

    def release(self, key: EntryKey, holder: str) -> bool:
        with self._database.writing() as db:
            now = now_us()
            sql = f"UPDATE claims SET lease_end_us = ? WHERE {_KEY} AND holder = ? AND lease_end_us > ?"
            return db.execute(sql, (now, *key, holder, now)).rowcount > 0

    def report(self, key: EntryKey, prompt_digest: str, distance: float) -> bool:
        with self._database.writing() as db:
            reports = _reports(db, key)
            if reports is None:
                return False
            updated = json.dumps(json.loads(reports) | {prompt_digest: distance})
            db.execute(f"UPDATE entries SET reports = ? WHERE {_KEY}", (updated, *key))
            return True

    def invalidate(self, tenant: str, target: str | EntryKey) -> int:
        chosen, values = (_LABELLED, (tenant, target)) if isinstance(target, str) else (_KEY, target)
        with self._database.writing() as db:
            db.execute(
                "INSERT INTO epochs VALUES (?, 1) ON CONFLICT (tenant) DO UPDATE SET epoch = epoch + 1",
                (tenant,),
            )
            live = _count_live(db, chosen, *values)
            db.execute(f"DELETE FROM entries WHERE {chosen}", values)
            return live

    def erase(self, tenant: str, label: str) -> int:
        live = self.invalidate(tenant, label)
        self._database.scrub()
        return live

    def count(self, tenant: str, label: str | None) -> int:
        with self._database.reading() as db:
            return (
                _count_live(db, _LABELLED, tenant, label) if label else _count_live(db, "tenant = ?", tenant)
            )

    def add_counters(self, tenant: str, amounts: Mapping[str, int]) -> None:
        with self._database.writing() as db:
            db.executemany(
                "INSERT INTO counters VALUES (?, ?, ?) "
                "ON CONFLICT (tenant, name) DO UPDATE SET amount = amount + excluded.amount",
                [(tenant, *item) for item in amounts.items()],
            )

    def counters(self, tenant: str) -> dict[str, int]:
        with self._database.reading() as db:
            return dict(db.execute("SELECT name, amount FROM counters WHERE tenant = ?", (tenant,)))

    def ping(self) -> None:
        self._database.ping()

    def sweep(self) -> None:
        self._database.delete_due("entries", "expire_us", now_us())
        self._database.delete_due("claims", "lease_end_us", now_us() - OPEN_MS * 1000)
        for tenant in self._grown.copy():
            self._grown.discard(tenant)
            with self._database.writing() as db:
                kept_first = (
                    "SELECT id FROM entries WHERE tenant = ? ORDER BY expire_us DESC LIMIT -1 OFFSET ?"
                )
                db.execute(f"DELETE FROM entries WHERE id IN ({kept_first})", (tenant, self._max_entries))

    def close(self) -> None:
        self._database.close()


def _entry(row: Sequence[Any]) -> Entry:
    tenant, partition, prompt_digest, prompt, response, vector, stored_us, reports = row
    values = None if vector is None else np.frombuffer(vector, "<f4")
    return Entry(
        EntryKey(tenant, partition, prompt_digest), prompt, response, values, stored_us, json.loads(reports)
    )


def _catch_up(db: sqlite3.Connection, matrix: Matrix, partition: str, now: int) -> bool:
    sql = """SELECT id, vector FROM entries
        WHERE partition = ? AND id > ? AND +expire_us > ? AND vector NOTNULL ORDER BY id"""
    with closing(db.execute(sql, (partition, matrix.last_id, now))) as rows:
        return matrix.extend(rows)


def _count_live(db: sqlite3.Connection, chosen: str, *values: object) -> int:
    return int(
        column(db, f"SELECT count(*) FROM entries WHERE {chosen} AND +expire_us > ?", *values, now_us())[0]
    )


def _reports(db: sqlite3.Connection, key: EntryKey) -> str | None:
    """None if there is no live entry."""
    return next(
        iter(column(db, f"SELECT reports FROM entries WHERE {_KEY} AND expire_us > ?", *key, now_us())), None
    )


def _epoch(db: sqlite3.Connection, tenant: str) -> str:
    return str(sum(column(db, "SELECT epoch FROM epochs WHERE tenant = ?", tenant)))


def _lease_end(db: sqlite3.Connection, key: EntryKey) -> int:
    return int(sum(column(db, f"SELECT lease_end_us FROM claims WHERE {_KEY}", *key)))
