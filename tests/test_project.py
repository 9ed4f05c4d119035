"""The envs import nothing heavy, and the manual agrees with the code."""

import importlib
import inspect
import re
import sys
from annotationlib import Format

import pytest
from support.evolve_runs import ROOT, run_process

from evolve.studies.expansion import load_study

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_envs_import_no_heavy_library():
    program = (
        "import sys, gymnasium\n"
        "gymnasium.make('devdyn_envs:DevDyn-TMaze-v0').reset()\n"
        "print({'deap', 'matplotlib', 'pygame', 'torch'} & set(sys.modules))"
    )
    assert run_process(sys.executable, "-c", program).stdout == "set()\n"


def test_manual_links_resolve():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                    page,
                    anchor,
                )


def parse_api_page():
    """Return the members that docs/api.md lists, by module and name."""
    members = {}
    for section in (ROOT / "docs/api.md").read_text("utf-8").split(".. currentmodule:: ")[1:]:
        module = section.split()[0]
        for name, listed in re.findall(r":: (\w+)(?:\s+:members: ([\w,\s]+))?", section):
            members[module, name] = re.findall(r"\w+", listed)
    return members


@pytest.mark.parametrize(
    "module",
    [
        "devdyn_envs",
        "devdyn_envs.mazes",
        "devdyn_envs.wheeled",
        "devdyn_agents",
        "evolve",
        "evolve.analysis",
    ],
)
def test_api_page_lists_exactly_the_exported_names(module):
    listed = {name for owner, name in parse_api_page() if owner == module}
    assert listed == set(importlib.import_module(module).__all__)


def test_public_functions_document_their_parameters_and_return_values():
    missing = []
    for (module, name), members in parse_api_page().items():
        if module == "devdyn_envs.sb3":
            continue
        value = getattr(importlib.import_module(module), name)
        for function in (value, *(getattr(value, member, None) for member in members)):
            if not (inspect.isfunction(function) or inspect.ismethod(function)):
                continue
            signature = inspect.signature(function, annotation_format=Format.STRING)
            expected = [rf"\b{name}\b" for name in signature.parameters if name != "self"]
            if signature.return_annotation != "None":
                expected.append("Return")
            docstring = function.__doc__ or ""
            missing += [(function, text) for text in expected if not re.search(text, docstring)]
    assert not missing


def test_task_pages_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import task_pages

    pages = list(ROOT.glob("docs/tasks/*.md"))
    assert len(pages) == 15
    for page in pages:
        assert page.read_text("utf-8") == task_pages.format_page(f"DevDyn-{page.stem}-v0")


def test_benchmark_studies_are_valid():
    studies = list(map(load_study, ROOT.glob("benchmarks/studies/*.toml")))
    assert studies and all(study.conditions for study in studies)
