"""Bytes to text and back, so that an edited file keeps its encoding and byte order mark."""

import codecs
from dataclasses import dataclass

from bot.specs.document import Unreadable

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (b"", "utf-8"),
)


@dataclass(frozen=True, slots=True)
class Encoding:
    mark: bytes
    codec: str

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def decode(content: bytes) -> tuple[str, Encoding]:
    mark, codec = next(pair for pair in _MARKS if content.startswith(pair[0]))
    body = content.removeprefix(mark)
    try:
        return body.decode(codec), Encoding(mark, codec)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(codec).count("\n") + 1
        raise Unreadable(f"this line is not {codec.upper()} text; save the file as UTF-8", line) from None


def decode_leniently(content: bytes) -> str:
    """For making out what a broken file was meant to hold."""
    try:
        text = decode(content)[0]
    except Unreadable:
        text = content.decode(errors="replace")
    return text.replace("\0", "")  # As in UTF-16 with no byte order mark.
