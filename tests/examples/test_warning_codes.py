"""docs/warnings.md lists each code that the service can give, once, and no other."""

import ast
import re
from collections.abc import Iterator

from tests.support.server import ROOT

MAKERS = {"Notice", "Skipped", "remark"}  # each takes the code first


def codes_in(source: str) -> Iterator[str]:
    """Those given to a maker, and those that stand beside their message in a table."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), [first, *_]) if name in MAKERS:
                choices = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
                yield from (each.value for each in choices if isinstance(each, ast.Constant))
            case ast.Dict(_, values):
                for value in values:
                    match value:
                        case ast.Tuple([ast.Constant(str(code)), ast.Constant(str(message))]):
                            yield from [code] * message.endswith(".")


def test_every_code_is_listed_once():
    given = {code for path in ROOT.glob("app/**/*.py") for code in codes_in(path.read_text())}
    cells = re.findall(r"^\| (`[^|]+) \|", (ROOT / "docs/warnings.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(given)
