"""The encoding of a text file, as chardet names it."""

import re
from itertools import islice

import chardet

from nextpick_training.ingest.files.table import File

ENCODINGS = """ascii utf-8 utf-16 utf-16-le utf-16-be cp1250 cp1251 cp1252 cp1253 cp1254 cp1255
    cp1256 cp1257 cp874 cp932 cp949 gb18030 big5hkscs"""
"""What programs export today: Unicode, and the code pages of Windows."""
BLOCK_BYTES = 1 << 16
SAMPLE_BLOCKS = 32


def detect_encoding(file: File) -> str:
    """Raises UnicodeError for a file that is not text."""
    found = chardet.detect(_sample(file), include_encodings=ENCODINGS.split(), compat_names=False)
    if found["encoding"] is None:
        raise UnicodeError
    return found["encoding"]


def _sample(file: File) -> bytes:
    """The header, and the first distinct cells that are not ASCII, however late they come.

    chardet reads only the start of what it is given, and ids and dates drown out a few accents.
    """
    start = file.start()
    if b"\0" in start[:200]:  # UTF-16 cannot be cut at single bytes.
        return start
    with file.path.open("rb") as data:
        blocks = iter(lambda: data.read(BLOCK_BYTES) + data.readline(), b"")
        text = b"".join(islice((block for block in blocks if not block.isascii()), SAMPLE_BLOCKS))
    cells = dict.fromkeys(re.split(rb'[,;"\t\r\n]', text))
    header = re.split(rb"[^\t -~]", start[:200])[0]
    return header + b"\n" + b" ".join(cell for cell in cells if not cell.isascii()) + b"\n"
