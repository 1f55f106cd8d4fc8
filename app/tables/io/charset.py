"""Bytes in any usual character set, as the UTF-8 that the parsers take."""

from app.errors import Unparsable


def as_utf8(content: bytes, encoding: str | None = None) -> bytes:
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise Unparsable(
                f"The file is not in {encoding} at byte {getattr(error, 'start', 0):,}. "
                "Correct `encoding`, or leave it out."
            ) from None
    if content.isascii():  # nothing to convert, so spare the copy
        return content
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode(errors="replace")
