"""Zeroes the bytes of a database file that hold no data, as https://sqlite.org/fileformat2.html lays it out.

`secure_delete` zeroes a row where it is, but not the copies that page splits left between a page's
header and its rows. VACUUM would drop those too, but it needs twice the data's size in free room.

No byte that SQLite reads is written, so a crash at any moment leaves the database as it was.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

_FILE_HEADER_BYTES = 100
_INTERIOR_KINDS, _LEAF_KINDS = (2, 5), (10, 13)


class UnknownLayoutError(Exception):
    """A page is not as the format says. Nothing was written."""


def zero_unused_bytes(file: BinaryIO, root_pages: Iterable[int]) -> None:
    """The caller holds the write lock, the write-ahead log is empty, and `quick_check` has passed."""
    pages = _Pages(file)
    # All is read before anything is written.
    stained = sorted([*_in_trees(pages, root_pages), *_in_free_pages(pages)])
    for offset, length in stained:
        file.seek(offset)
        file.write(bytes(length))
    file.flush()
    os.fsync(file.fileno())


class _Pages:
    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        header = file.read(_FILE_HEADER_BYTES)
        (size,) = struct.unpack_from(">H", header, 16)
        self._file = file
        self.size = 65536 if size == 1 else size
        self.usable = self.size - header[20]  # An extension may keep the end of each page for itself.
        (self.first_trunk,) = struct.unpack_from(">I", header, 32)
        self._zeros = bytes(self.size)
        self._seen = bytearray(os.fstat(file.fileno()).st_size // self.size + 1)

    def read(self, number: int) -> bytes:
        if not 0 < number < len(self._seen) or self._seen[number]:
            raise UnknownLayoutError
        self._seen[number] = True
        self._file.seek((number - 1) * self.size)
        return self._file.read(self.size)

    def stain(self, number: int, page: bytes, start: int, end: int) -> list[tuple[int, int]]:
        """The offset in the file and the length of this unused part of a page, unless it is all zeros."""
        if not start <= end <= self.usable:
            raise UnknownLayoutError
        return (
            []
            if self._zeros.startswith(page[start:end])
            else [((number - 1) * self.size + start, end - start)]
        )


def _in_trees(pages: _Pages, root_pages: Iterable[int]) -> Iterator[tuple[int, int]]:
    level = [1, *root_pages]
    while level:
        below: list[int] = []
        for number in sorted(level):
            page = pages.read(number)
            header = _FILE_HEADER_BYTES if number == 1 else 0
            kind, free_block, cells, content = struct.unpack_from(">BHHH", page, header)
            if kind not in _INTERIOR_KINDS + _LEAF_KINDS:
                raise UnknownLayoutError
            pointers = header + (12 if kind in _INTERIOR_KINDS else 8)
            if kind in _INTERIOR_KINDS:
                # The last child's number is in the header, and each other's starts a cell.
                places = header + 8, *struct.unpack_from(f">{cells}H", page, pointers)
                below += (int.from_bytes(page[place : place + 4]) for place in places)
            yield from pages.stain(number, page, pointers + 2 * cells, content or 65536)
            while free_block:
                following, length = struct.unpack_from(">HH", page, free_block)
                if 0 < following <= free_block:
                    raise UnknownLayoutError
                yield from pages.stain(number, page, free_block + 4, free_block + length)
                free_block = following
        level = below


def _in_free_pages(pages: _Pages) -> Iterator[tuple[int, int]]:
    trunk = pages.first_trunk
    leaves: list[int] = []
    while trunk:
        page = pages.read(trunk)
        following, count = struct.unpack_from(">II", page)
        yield from pages.stain(trunk, page, 8 + 4 * count, pages.usable)
        leaves += struct.unpack_from(f">{count}I", page, 8)
        trunk = following
    for number in sorted(leaves):
        yield from pages.stain(number, pages.read(number), 0, pages.usable)
