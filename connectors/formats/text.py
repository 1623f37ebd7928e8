"""Turns a stream of bytes into blocks of whole lines, from any place at which reading stopped before."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace

import pyarrow as pa

from driftkeel.connectors import limits
from driftkeel.connectors.formats.scanning import count_lines, last_line_end
from driftkeel.connectors.source import Batch

BLOCK = 4 * limits.MIB
BLOCK_LINES = 100_000
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
NOT_UTF8 = "the bytes are not text in the encoding of the rest; set encoding (--encoding)"


@dataclass(frozen=True)
class Mark:
    """A place in a text: bytes of UTF-8 before it, and the number of the line that starts there."""

    offset: int = 0
    line: int = 1


# Takes whole lines, the first one's number and whether the text ends with them. Gives the bytes that it used.
Parse = Callable[[bytes, int, bool], tuple[Batch, int]]


class Text:
    """A stream as UTF-8. With `growing`, a last line that has no line end is left unread."""

    def __init__(
        self, stream: pa.NativeFile, name: str, encoding: str | None, *, growing: bool = False
    ) -> None:
        self.name = name
        self.growing = growing
        self._stream = stream
        raw = stream.read(BLOCK)
        unfinished = growing or len(raw) == BLOCK  # it may then end within a character
        lines = raw[: last_line_end(raw) or None] if unfinished else raw
        self._encoding = codecs.lookup(encoding or _encoding_of(lines)).name
        self._decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        self._first = self._to_utf8(raw)
        self.start = Mark(len(codecs.BOM_UTF8) * self._first.startswith(codecs.BOM_UTF8))
        self.head = self._first[self.start.offset :]
        if unfinished:
            self.head = self.head[: last_line_end(self.head)] or (b"" if growing else self.head)

    def _to_utf8(self, raw: bytes) -> bytes:
        return raw if self._encoding == "utf-8" else self._decoder.decode(raw).encode(errors="replace")

    def chunks(self, offset: int) -> Iterator[bytes]:
        chunk = self._first
        if offset > len(chunk) and self._encoding == "utf-8" and self._stream.seekable():
            self._stream.seek(offset)
            chunk, offset = self._stream.read(BLOCK), 0
        while chunk:
            if offset < len(chunk):
                yield from _pieces(chunk[offset:])
            offset = max(offset - len(chunk), 0)
            chunk = self._to_utf8(self._stream.read(BLOCK))

    def batches(self, parse: Parse, mark: Mark) -> Iterator[Batch]:
        """A batch for each block from `mark` on. Its position is the mark after it."""
        chunks = self.chunks(mark.offset)
        pending, following = b"", next(chunks, b"")
        while following:
            chunk, following = following, next(chunks, b"")
            final = not following and not self.growing
            block, pending = (pending + chunk, b"") if final else _whole_lines(pending, chunk)
            batch, used = parse(block, mark.line, final)
            mark = Mark(mark.offset + used, mark.line + count_lines(block, used))
            pending = block[used:] + pending
            if used:
                yield replace(batch, position=asdict(mark))
            limits.check_bytes(len(pending), limits.LINE_BYTES, f"Line {mark.line} of {self.name}")


def _whole_lines(pending: bytes, chunk: bytes) -> tuple[bytes, bytes]:
    """The two together, cut after their last line end."""
    if end := chunk.rfind(b"\n") + 1:
        return b"".join([pending, memoryview(chunk)[:end]]), chunk[end:]
    joined = pending + chunk
    end = last_line_end(joined)
    return joined[:end], joined[end:]


def _pieces(chunk: bytes) -> Iterator[bytes]:
    """Very short lines come in smaller blocks, because much of the work is per line."""
    size = -(-len(chunk) // (1 + count_lines(chunk, len(chunk) // 16) * 16 // BLOCK_LINES))
    return (chunk[start : start + size] for start in range(0, len(chunk), size))


def _encoding_of(lines: bytes) -> str:
    """A file that begins in ASCII goes on in UTF-8. Bytes that are no text cost their own rows."""
    import chardet  # slow to import, and other formats do without it

    found = chardet.detect(lines, max_bytes=BLOCK, include_encodings=ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii", "UTF-8-SIG") else str(found)
