import re
import runpy

import pytest
import typer
from support import ROOT

import steepest
from steepest import plot
from steepest.cli import app
from steepest.options import FAMILIES

EXAMPLES = runpy.run_path(str(ROOT / "docs" / "examples.py"))
each_page = pytest.mark.parametrize("page", EXAMPLES["PAGES"], ids=lambda page: page.name)
MANUAL = "".join(page.read_text("utf-8") for page in EXAMPLES["PAGES"])


@each_page
def test_the_examples_print_what_they_show(page):
    EXAMPLES["run"](page)


@pytest.mark.parametrize("block", ["pycon\n>>> 1 + 1\n3", "console\n$ echo 2\n3"])
def test_a_wrong_example_is_caught(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        EXAMPLES["run"](tmp_path / "page.md")


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor.startswith("lesson="):
            assert f"\n  {anchor.removeprefix('lesson=')}: {{" in target.read_text("utf-8")
        elif anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [each.lower().replace(" ", "-") for each in headings]


def test_every_public_name_and_flag_is_documented():
    commands = typer.main.get_command(app).commands.values()
    names = [o for c in commands for p in c.params for o in p.secondary_opts or p.opts]
    flags = [name for name in names if name.startswith("--")]
    # A family's estimator is documented by its docstring, and by the page on adding one.
    public = set(steepest.__all__) - set(FAMILIES.values())
    assert all(getattr(steepest, name).__doc__ for name in FAMILIES.values())
    assert [n for n in (*public, *plot.__all__, *flags) if n not in MANUAL] == []
