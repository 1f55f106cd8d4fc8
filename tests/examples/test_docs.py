"""Runs the code blocks marked `sh example` in the README and the docs, a page in one shell."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.server import PATIENCE, ROOT, Server


def examples_in(page: Path) -> list[str]:
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [token.content for token in tokens if token.info.strip() == "sh example"]


def faults_of(examples: list[str], server: Server, folder: Path) -> list[str]:
    """`folder` stands in for the repository's root, so that what the examples write stays out."""
    for entry in ROOT.iterdir():
        if entry.is_dir():
            (folder / entry.name).symlink_to(entry)
    command = f'ridged() {{ {shlex.quote(sys.executable)} -m app.cli "$@"; }}\n'
    address = server.url.removeprefix("http://")
    script = re.sub(r"(localhost|127\.0\.0\.1):8000", address, "".join(examples))
    result = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", command + script],
        cwd=folder,
        env={
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RIDGED_URL": server.url,
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE,
    )
    server.stop()  # Which flushes its log: curl exits with 0 on an error reply.
    faults = [
        str(line)
        for line in server.log()
        if line.get("status", 200) >= 400 or line["message"] == "job failed"
    ]
    if faults or result.returncode:
        faults.append(result.stdout.decode(errors="replace")[-5000:])
    return faults


PAGES = [
    page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if examples_in(page)
]

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, start_server, tmp_path):
    server = start_server(RIDGED_SHUTDOWN_GRACE=60)  # A job that a page leaves running may finish.
    faults = faults_of(examples_in(page), server, tmp_path)
    assert not faults, "\n".join(faults)


def test_an_error_reply_counts_as_a_fault(start_server, tmp_path):
    faults = faults_of(["curl localhost:8000/models/absent | cat\n"], start_server(), tmp_path)
    assert "404" in faults[0]


def anchors_of(page: Path) -> set[str]:
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    headings = (text.content for start, text in pairwise(tokens) if start.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [
        (page, str(child.attrs.get("href") or child.attrs["src"]))
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8"))
        for child in token.children or []
        if child.type in ("link_open", "image")
    ]
    assert len(links) > 100
    for page, link in links:
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page, link)
