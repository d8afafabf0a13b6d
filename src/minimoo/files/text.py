"""Decompress and decode a text file."""

import gzip
import zlib
from itertools import islice
from pathlib import Path

import chardet

from minimoo.files import limits
from minimoo.files.context import ReadContext


def read_utf8(path: Path, context: ReadContext) -> bytes:
    """Return the file's text as UTF-8 with Unix line endings."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            blocks = iter(lambda: file.read(2**28), b"")
            data = b"".join(islice(blocks, limits.MAX_BYTES // 2**28 + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"The file is not valid gzip ({error}). Copy it again.") from None
    if len(data) > limits.MAX_BYTES:
        raise ValueError(f"The text exceeds the limit of {limits.MAX_BYTES:,} bytes. Use Parquet.")
    # The first non-ASCII character may be in the last row.
    max_bytes, era = 200_000 if data.isascii() else len(data) + 1, chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(data, max_bytes=max_bytes, encoding_era=era)["encoding"]
    if encoding is None:
        raise ValueError("The file is not text. Check its extension, or save it as UTF-8 CSV.")
    if not encoding.lower().startswith(("ascii", "utf")):
        encoding = context.schema.encoding = context.prior.encoding or encoding
        context.add_note(f"Read the text as {encoding}; if letters look wrong, save it as UTF-8")
    data = data if encoding == "ascii" else data.decode(encoding, "replace").encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
