"""Bytes in any usual character set, as the UTF-8 that the parsers take."""

import codecs
import re

from app.errors import Unparsable, Unsupported
from app.tables.options import is_charset
from app.tables.parsing.cells import quote

_CHARSET = re.compile(rb""";\s*charset\s*=\s*"?([^\s";]+)""", re.IGNORECASE)
# Clients attach these to any text without a look at it, and they are recognised anyway.
_HABITUAL = ("utf-8", "ascii", "iso8859-1", "cp1252")


def charset_of(content_type: bytes) -> str | None:
    """The character set that a Content-Type names, if that says anything new."""
    found = _CHARSET.search(content_type)
    name = found[1].decode("latin-1").lower() if found else "binary"
    if name in ("binary", "unknown-8bit"):
        return None
    if not is_charset(name):
        raise Unsupported(f"The Content-Type's charset {quote(name)} is not known. Send UTF-8.")
    return None if codecs.lookup(name).name in _HABITUAL else name


def as_utf8(content: bytes, encoding: str | None = None) -> bytes:
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise Unparsable(
                f"The file is not in {encoding} at byte {getattr(error, 'start', 0):,}. "
                "Correct `encoding` or the Content-Type's charset, or leave it out."
            ) from None
    if content.isascii():  # nothing to convert, so spare the copy
        return content
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode(errors="replace")
