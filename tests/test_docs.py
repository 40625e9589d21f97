"""The manual's examples run, and the reference misses no command or option."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib
import pytest
from commandline import attempt, succeed

from tsindex.cli.app import COMMANDS, build

matplotlib.use("agg")

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = ["README.md", "docs/tutorial.md", "docs/plant.md", "docs/motifs.md"]


def examples(page):
    """Each Python block and each tsindex command, with the lines that a `$` prompt shows as its output."""
    for language, block in FENCE.findall((ROOT / page).read_text(encoding="utf-8")):
        if language == "python":
            yield "python", block, []
        elif language in ("", "sh", "bash", "shell", "console"):
            lines = block.replace("\\\n", " ").splitlines()
            for number, line in enumerate(lines):
                if line.removeprefix("$ ").startswith("tsindex "):
                    shown = "\n".join(lines[number + 1 :]).partition("$ ")[0] if line.startswith("$ ") else ""
                    yield "command", line.removeprefix("$ "), shown.splitlines()


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    found, names = list(examples(page)), {}
    if not found and page == "README.md":
        pytest.skip("the README has no example")
    assert found
    for kind, text, shown in found:
        if kind == "python":
            exec(compile(text, page, "exec"), names)
            continue
        words = shlex.split(text, comments=True)[1:]
        words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        result = attempt("", *words, terminal=target is None)
        assert result.status == (3 if "--exit-code" in words else 0), result.err
        if target:
            Path(target).write_text(result.out, encoding="utf-8")
        printed = (result.out + result.err).splitlines()
        assert [line for line in shown if line.strip() not in ("", "...") and line not in printed] == [], text
        if "--plot" in words:
            assert Path(words[words.index("--plot") + 1]).stat().st_size


def test_the_reference_has_every_command_and_option_and_no_other():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    root = build(list(COMMANDS))
    assert [name for name in root.commands if f"tsindex {name}" not in text] == []
    parameters = [parameter for command in (root, *root.commands.values()) for parameter in command.params]
    options = {name for each in parameters for name in (*each.opts, *each.secondary_opts) if name.startswith("-")}
    assert set(re.findall(r"(?<![\w-])(--[a-z][a-z-]*|-[ko])\b", text)) == options | {"--help"}


def test_the_script_indexes_a_corpus(tmp_path, monkeypatch, capsys):
    succeed("demo --samples", tmp_path)
    monkeypatch.setattr(sys, "argv", ["index_corpus.py", str(tmp_path / "logs"), str(tmp_path / "a.db")])
    runpy.run_path(str(ROOT / "scripts/index_corpus.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "holds 6 sequences" in out and re.search(r"\n1  pump-1 +0\.0000", out)
