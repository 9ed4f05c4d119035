"""The manual's code blocks and commands run with reduced budgets, and its output table is current.

The pages on extending DevDyn register names, so test_examples.py, test_worlds_guide.py and
test_plugin_contract.py run their code.
"""

import re
import shlex
import textwrap

import matplotlib
import pytest
from support.evolve_runs import ROOT, run_command

import evolve
from evolve.open_ended import experiments
from evolve.runs.config import RunConfig

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
TESTED_ELSEWHERE = "extending", "plugins", "worlds"
EXCLUDED_SNIPPETS = re.compile(
    r"devdyn play|--scheduler|dask_jobqueue|device.{1,2}cuda|devdyn reproduce|benchmarks/"
    r"|devdyn benchmark|evolve\.benchmark|policy_paths"
)
"""Snippets that need a keyboard, a cluster, a GPU or hours of CPU time."""
BUDGET_OVERRIDES = {
    "run": {"generations": 2, "workers": 1},
    "record": {"every": 400},
    "evaluate": {"lifetimes": 4},
    "analyze": {"lifetimes": 4},
    "study": {"quick": True, "workers": 1},
    "report": {"videos": False},
}


def override_keywords(function, **overrides):
    return lambda *arguments, **keywords: function(*arguments, **keywords | overrides)


def read_snippets(page):
    """Return the page's snippets in order, as pairs of a language (None for a command) and text."""
    text = page.read_text("utf-8").replace("\\\n", " ")
    matches = re.finditer(r"```(python|toml)\n(.*?)```|^ *(devdyn [^\n]*)", text, re.S | re.M)
    return [
        (match[1], match[2] or match[3])
        for match in matches
        if not EXCLUDED_SNIPPETS.search(match[0])
    ]


@pytest.mark.parametrize(
    "page",
    sorted(page for page in PAGES if read_snippets(page) and page.stem not in TESTED_ELSEWHERE),
    ids=lambda page: page.stem,
)
def test_page_snippets_run(page, tmp_path, monkeypatch):
    if page.stem == "pytorch":
        pytest.importorskip("torch", reason="`make test-extras` runs this page.")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    for name, overrides in BUDGET_OVERRIDES.items():
        monkeypatch.setattr(evolve, name, override_keywords(getattr(evolve, name), **overrides))
    monkeypatch.setattr(RunConfig, "parse", override_keywords(RunConfig.parse, generations=2))
    monkeypatch.setattr("evolve.runs.runner.record", evolve.record)
    compare_encodings = override_keywords(experiments.compare_encodings, runs=2, budget=1000)
    for module in (evolve, experiments):
        monkeypatch.setattr(module, "compare_encodings", compare_encodings)
    (tmp_path / "mine.txt").write_text("???##???\n" + "????????\n" * 7)
    if page.stem == "analysis":
        evolve.run("DevDyn-TMaze-v0", out="runs/mine", env_args={"maze_time": 15})
    namespace = {}
    for language, text in read_snippets(page):
        if language == "python":
            exec(text, namespace)
        elif language == "toml":
            (tmp_path / "noise.toml").write_text(text)
        else:
            assert run_command(*shlex.split(text, comments=True)[1:]) == 0, text


def test_lesion_table_in_analysis_page_matches_command_output(tmp_path, capsys):
    page = ROOT / "docs" / "analysis.md"
    [command] = [
        text for language, text in read_snippets(page) if language is None and " lesions " in text
    ]
    indented_blocks = re.findall(r"(?:^    .*\n)+", page.read_text("utf-8"), re.MULTILINE)
    [table] = [block for block in indented_blocks if "\n    n0 " in block]
    assert run_command(*shlex.split(command, comments=True)[1:], "--out", tmp_path) == 0
    assert textwrap.dedent(table) in capsys.readouterr().out
