"""Every `cg` and `python` block of the manual runs, from the repository's root, and every link leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import causal_logic as cl
from causal_logic.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def scratch_root(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pages
def test_blocks_run(page, scratch_root):
    for text in blocks(page, "cg"):
        assert [(result.query, result.unmet) for result in cl.parse(text).run() if result.failed] == []
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(code, namespace)


@pages
def test_transcripts_are_what_the_command_prints(page, scratch_root):
    for transcript in blocks(page, "console"):
        command, _, shown = transcript.partition("\n")
        printed = CliRunner().invoke(main, shlex.split(command)[2:]).output
        assert printed.split() == shown.split()


@pages
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+|[^)#\s]+/)[#)]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_shows_its_example_as_it_is():
    example = (ROOT / "examples/vitamin_a.cg").read_text(encoding="utf-8")
    assert blocks(ROOT / "README.md", "text")[0] == example
