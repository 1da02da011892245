"""Deletes rows a bounded batch at a time. A transaction needs as much room on disk as it frees."""

import sqlite3
from collections.abc import Iterator, Sequence

from turnkeep_server.runtime.sqlite.connections import column, pragma

BATCH_ROWS = 500


def delete_batch(
    db: sqlite3.Connection, table: str, where: str, values: Sequence[object], max_rows: int, max_bytes: int
) -> bool:
    """Returns whether it found any."""
    enough_pages = pragma(db, "freelist_count") + max_bytes // pragma(db, "page_size")
    count = 0
    for count, (owner, rowid) in enumerate(_doomed_rows(db, table, where, values, max_rows), 1):
        db.execute(f"DELETE FROM {owner} WHERE rowid = ?", (rowid,))
        if count == max_rows or pragma(db, "freelist_count") > enough_pages:
            break
    return count > 0


def _doomed_rows(
    db: sqlite3.Connection, table: str, where: str, values: Sequence[object], limit: int
) -> Iterator[tuple[str, int]]:
    """Each chosen row comes after those that its deletion would cascade to, all in one statement."""
    children = _children(db, table)
    for rowid in column(db, f"SELECT rowid FROM {table} WHERE {where} LIMIT {limit}", *values):
        for child, reference in children:
            for each in column(db, f"SELECT rowid FROM {child} WHERE {reference} = ? LIMIT {limit}", rowid):
                yield child, each
        yield table, rowid


def _children(db: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    """The tables, with their columns, that refer to this one's integer key and have rowids themselves."""
    sql = """SELECT child.name, reference."from"
        FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS reference
        WHERE child.type = 'table' AND child.sql NOT LIKE '%WITHOUT ROWID%'
        AND reference."table" = ?1 AND reference."to" ISNULL AND reference.on_delete = 'CASCADE'
        AND (SELECT group_concat(type) FROM pragma_table_info(?1) WHERE pk) = 'INTEGER'"""
    return db.execute(sql, (table,)).fetchall()
