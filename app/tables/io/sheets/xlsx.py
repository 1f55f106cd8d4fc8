"""The sizes and styles of an xlsx workbook, whose sheets are searched rather than parsed twice."""

import re
from collections import Counter
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from app.tables.io.sheets.styles import (
    SheetStyles,
    check_rectangle,
    check_repeated_text,
    is_percent_format,
)

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,10})["']""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_STRING_USE = re.compile(rb"""t=["']s["'][^<]{0,200}<(?:\w+:)?v>(\d{1,10})<""")
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_FILLED_CELL = re.compile(rb"<(?:\w+:)?c( [^<>]{0,200}[^/<>])>")
_STYLE = re.compile(rb"""\ss=["'](\d{1,9})""")
_NOT_A_NUMBER = re.compile(rb"""\st=["'][^n]""")
_BUILT_IN_PERCENT = {"9", "10"}
_JUDGED_BYTES = 1 << 21


def survey_xlsx(archive: ZipFile) -> dict[str, SheetStyles]:
    """By the sheet's name. Refuses a sheet that would unpack to far more than it holds."""
    parts = [entry for entry in archive.infolist() if "media/" not in entry.filename]
    shared = b"".join(archive.read(p) for p in parts if "sharedstrings" in p.filename.lower())
    lengths = dict(enumerate(map(len, _SHARED_STRING_START.split(shared)[1:])))
    names, percent, styles = _sheet_names(archive), _percent_styles(archive), {}
    for part in parts:
        xml = archive.read(part)
        if b"sheetData" not in xml:
            continue
        _check_addresses(xml)
        uses = Counter(_SHARED_STRING_USE.findall(xml))
        check_repeated_text(sum(lengths.get(int(i), 0) * n for i, n in uses.items()))
        if name := names.get(PurePosixPath(part.filename).name):
            styles[name] = _styles(xml, percent)
    return styles


def _check_addresses(xml: bytes) -> None:
    n_cells, n_rows, letters = 0, 0, {b"A"}
    for start in range(0, len(xml), 1 << 22):
        found = _CELL_ADDRESS.findall(xml, start, start + (1 << 22) + 32)
        n_cells += len(found)
        letters |= {column for column, _ in found}
        n_rows = max([n_rows, *map(int, {row for _, row in found})])
    check_rectangle(n_rows, max(map(_column_number, letters)) + 1, n_cells)


def _styles(xml: bytes, percent: set[int]) -> SheetStyles:
    merged = _MERGED.findall(xml, xml.rfind(b"sheetData"))
    styles = SheetStyles([(_column_number(c), range(int(a) - 1, int(b))) for c, a, b in merged])
    for attributes in _FILLED_CELL.findall(xml, 0, _JUDGED_BYTES) if percent else ():
        address, style = _CELL_ADDRESS.search(attributes), _STYLE.search(attributes)
        if address and not _NOT_A_NUMBER.search(attributes):
            styles.count_number(
                _column_number(address[1]), int(style[1] if style else 0) in percent
            )
    return styles


def _column_number(letters: bytes) -> int:
    """A is 0."""
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - 64
    return number - 1


def _sheet_names(archive: ZipFile) -> dict[str, str]:
    """By the name of the sheet's file."""
    links = _part(archive, "xl/_rels/workbook.xml.rels")
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    return {
        files.get(value, ""): sheet.get("name", "")
        for sheet in _part(archive, "xl/workbook.xml").iterfind("{*}sheets/*")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _percent_styles(archive: ZipFile) -> set[int]:
    styles = _part(archive, "xl/styles.xml")
    formats = _BUILT_IN_PERCENT | {
        own.get("numFmtId")
        for own in styles.iterfind("{*}numFmts/*")
        if is_percent_format(own.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {number for number, style in cell_styles if style.get("numFmtId") in formats}


def _part(archive: ZipFile, name: str) -> Element:
    return fromstring(archive.read(name)) if name in archive.NameToInfo else Element("absent")
