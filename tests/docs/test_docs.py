"""The manual's commands run, its links resolve, and it lists every setting."""

import os
import re
import shlex
from pathlib import Path

import pytest

from tradingagents.settings import Settings, get_env_name

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    lines = blocks.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tradingagents ")]


@pytest.mark.parametrize("page", [page for page in PAGES if extract_commands(page)], ids=lambda page: page.name)
def test_documented_commands_succeed_in_order(page, data, model, run):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    Path("prices").symlink_to(data / "prices")
    for name in ("positions.csv", "ira.csv"):
        Path(name).write_text("Symbol,Quantity\nNVDA,10\nCash,5000\n", encoding="utf-8")
    for arguments in extract_commands(page):
        result = run(*arguments)
        assert result.status == 0, f"{arguments}: {result.err}"


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    targets = [(page.parent / (path or page.name), anchor) for path, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in targets if anchor and anchor not in list_anchors(path)] == []


def test_readme_links_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_pages_named_in_the_source_exist():
    sources = [path for package in ("cli", "tradingagents") for path in (ROOT / package).rglob("*.py")]
    names = {name for path in sources for name in re.findall(r"docs/([\w-]+\.md)", path.read_text(encoding="utf-8"))}
    assert names - {page.name for page in PAGES} == set()


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [key for key in Settings.model_fields if f"`{key}`" not in page] == []
