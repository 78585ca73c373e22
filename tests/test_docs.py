"""The manual's examples run, its commands parse, and its links lead somewhere."""

import ast
import re
import shlex
from pathlib import Path
from unittest import mock

import pytest

from dst_jax import Tracker, commands, corpora, experiment
from dst_jax.corpora import synthetic
from dst_jax.main import main
from dst_jax.tracker import SHIPPED_MODEL

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), SHIPPED_MODEL / "README.md"])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load(warm=False)


@pytest.fixture
def reader(tmp_path, monkeypatch, tracker):
    """A folder with the files that the examples name. Training and downloads have tests of their own."""
    dialogues = synthetic.generate()["dev"][:3]
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name in "data/dev.jsonl", "data/test.jsonl", "states.jsonl":
        with Path(name).open("w", encoding="utf-8") as stream:
            corpora.write_jsonl(dialogues, stream)
    monkeypatch.setattr(Tracker, "load", mock.create_autospec(Tracker.load, return_value=tracker))
    monkeypatch.setattr(corpora, "load_corpus", mock.create_autospec(corpora.load_corpus))
    monkeypatch.setattr(experiment, "run_experiment", mock.create_autospec(experiment.run_experiment, return_value={}))


@pages_with("python")
def test_examples_run_and_give_what_they_show(page, reader):
    names = {}
    for block in blocks(page, "python"):
        for statement in ast.parse(block).body:
            source = ast.get_source_segment(block, statement)
            shown = re.search(re.escape(source) + r"\s+# ([{'\"].*[}'\"])$", block, re.MULTILINE)
            if shown and isinstance(statement, ast.Expr):
                assert eval(source, names) == ast.literal_eval(shown[1]), source
            else:
                exec(source, names)


@pages_with("sh")
def test_commands_have_only_real_flags_and_settings(page, reader, monkeypatch):
    run = commands.run
    monkeypatch.setattr(commands, "run", lambda flags: flags.run is commands.train and run(flags))
    monkeypatch.setattr("dst_jax.commands.process", mock.Mock())
    monkeypatch.setattr("dst_jax.main.process", mock.Mock())
    monkeypatch.setattr("dst_jax.training.hosts.join", mock.Mock())
    for block in blocks(page, "sh"):
        for line in re.findall(r"(?:^|bin/|\| )dst-jax (.*)", block.replace("\\\n", " "), re.MULTILINE):
            if not re.search(r"[\[$]|=[A-Z]", line):  # Those are patterns, not commands.
                assert main(shlex.split(line, comments=True)) == 0, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
