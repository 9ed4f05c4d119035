import csv
import json
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import OutputConflictError
from devdyn_envs.kernel import compile_kernel
from evolve.cli.app import app
from evolve.encodings.address_schemes import SCHEMES
from evolve.open_ended import search
from evolve.open_ended.experiments import compare_encodings, experiment_1, experiment_2
from evolve.open_ended.plots import plot_ranks
from evolve.open_ended.series import Series
from evolve.open_ended.template import Template, compute_grid_fitness, get_square_index

RUN_ARGS = {"workers": 1, "progress": False}
ROWS = ("#???????", "????????", "?...????", *["????????"] * 4, "???????#")
TEXT = "\n".join(ROWS)
SQUARES = list(product(range(8), repeat=2))


def test_each_index_bit_is_one_reflection():
    assert sorted(get_square_index(*square) for square in SQUARES) == list(range(64))
    for (row, column), (level, span) in product(SQUARES, enumerate((7, 3, 1))):
        index = get_square_index(row, column)
        assert get_square_index(row, column ^ span) == index ^ (1 << 2 * level)
        assert get_square_index(row ^ span, column) == index ^ (2 << 2 * level)


@pytest.mark.parametrize("name", SCHEMES)
def test_fitness_matches_regex_reference(name):
    scheme, rng, observed_fitnesses = SCHEMES[name], np.random.default_rng(0), set()
    alphabets, template = scheme.get_alphabet_sizes(6), Template.parse(TEXT)
    assert alphabets == {"direct": (2,) * 6, "biased": (3,) * 6, "restricted": (2,) * 5}.get(
        name, (3,) * 5
    )
    marked_squares = [
        (f"{get_square_index(row, column):06b}", ROWS[row][column])
        for row, column in SQUARES
        if ROWS[row][column] != "?"
    ]
    marks = scheme.mirrored, template.get_square_mask("#"), template.get_square_mask(".")
    for _ in range(1000):
        fields = rng.integers(alphabets, size=(rng.integers(30), len(alphabets))).astype(np.uint8)
        patterns = ["".join("01."[digit] for digit in field).ljust(6, ".") for field in fields]
        filled = [mark for bits, mark in marked_squares if re.fullmatch("|".join(patterns), bits)]
        expected = 0 if "." in filled else 2 if filled.count("#") == 2 else 1
        assert (
            compile_kernel(compute_grid_fitness, fields.ravel(), *marks)(fields.ravel(), *marks)
            == expected
        )
        observed_fitnesses.add(expected)
    assert observed_fitnesses == {0, 1, 2}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n") + "\r\n\r\n",
        TEXT.replace("\n", "\r"),
        TEXT.replace("...", "…"),
        "\n\n".join("    " + " ".join(row) for row in ROWS),
        "\n".join(";".join(f'"{mark}"' for mark in row) for row in ROWS) + "\n;;;;;;;",
        "\n".join("\t".join(row) for row in ROWS),
        "/".join(ROWS),
    ],
)
def test_template_parsing_ignores_formatting(text, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_bytes(text.encode())
    assert Template.load(path) == Template.load(str(path)) == Template("mine", ROWS)
    assert Template.parse(text).rows == ROWS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Mine\n" + TEXT, "Line 1 of template has 'M'"),
        (TEXT + "?", "Line 8 .* 9 marks"),
        (TEXT + "\n????????", "9 rows"),
        (TEXT.replace("#", "?"), "no # square"),
        (TEXT + " " * 10_000, "too long"),
        ("symetric", "Did you mean 'symmetric'"),
        (7, "a name, a file or text"),
    ],
)
def test_invalid_template_is_rejected(source, message):
    with pytest.raises(DevDynError, match=message):
        Template.load(source)


@pytest.mark.parametrize(
    "options",
    [{"runs": 0}, {"budget": 10**9}, {"seed": -1}, {"population": 1}, {"encodings": ["odd"]}],
)
def test_invalid_option_is_rejected(options):
    with pytest.raises(DevDynError, match=next(iter(options)).rstrip("s")):
        compare_encodings(TEXT, **options)


def test_experiment_1_matches_order_of_table_1():
    comparison = experiment_1(runs=40, **RUN_ARGS)
    hybrid, biased, restricted, direct = (
        comparison["symmetric", name].mean for name in ("hybrid", "biased", "restricted", "direct")
    )
    assert hybrid < biased < restricted < direct
    assert direct > 100 * biased
    assert "175,220" in str(comparison)
    assert "reconstruction" in str(comparison)
    with (Path(__file__).parents[2] / "results/jakobi/experiment-1.csv").open() as file:
        published = [tuple(map(int, row[1:])) for row in list(csv.reader(file))[1:41]]
    assert (
        list(zip(*(series.evaluations for series in comparison.series), strict=True)) == published
    )


def test_experiment_2_ranking_depends_on_template():
    comparison = experiment_2(runs=12, budget=300_000, **RUN_ARGS)
    assert 5 * comparison["mirrors-0", "biased"].median < comparison["mirrors-0", "direct"].median
    assert (
        comparison["mirrors-4", "biased"].cut_off_count
        > comparison["mirrors-4", "direct"].cut_off_count
    )


def test_runs_depend_only_on_seed(monkeypatch):
    def count_evaluations(**options):
        comparison = compare_encodings("symmetric", encodings="hybrid", **RUN_ARGS | options)
        return comparison.series[0].evaluations

    expected = count_evaluations(runs=12)
    assert count_evaluations(runs=12, seed=1) != expected
    monkeypatch.setattr(search, "CHUNK_EVALUATIONS", 7)
    assert count_evaluations(runs=20, workers=3)[:12] == expected


def test_run_at_budget_is_cut_off_and_excluded_from_mean(tmp_path):
    options = {"encodings": "hybrid", "runs": 21, **RUN_ARGS}
    unlimited = compare_encodings("symmetric", **options).series[0].evaluations
    budget = sorted(unlimited)[14]
    comparison = compare_encodings("symmetric", budget=budget, out=tmp_path, **options)
    series = comparison.series[0]
    assert series.evaluations == tuple(count if count <= budget else None for count in unlimited)
    assert (series.cut_off_count, series.median) == (6, np.median(unlimited))
    assert series.mean == pytest.approx(np.mean(sorted(unlimited)[:15]))
    assert "too low" in str(comparison)
    with (tmp_path / "templates.csv").open() as file:
        saved = [row["hybrid on symmetric"] for row in csv.DictReader(file)]
    assert saved == [str(count) if count <= budget else "cut off" for count in unlimited]
    axes = Figure().subplots()
    plot_ranks(axes, comparison.series)
    assert list(axes.lines[0].get_ydata()) == sorted(unlimited)[:15]
    assert axes.lines[0].get_label() == "hybrid (6 cut off)"


def test_median_among_cut_off_runs_is_none():
    assert Series(Template.parse(TEXT), "direct", (5, None, None)).median is None


def test_mirrored_encoding_skips_unmatchable_template(tmp_path):
    comparison = compare_encodings(
        ["mirrors-4", TEXT], encodings="hybrid", runs=2, out=tmp_path, **RUN_ARGS
    )
    assert [len(series.finished_evaluations) for series in comparison.series] == [0, 2]
    assert "hybrid cannot match mirrors-4" in str(comparison)


def test_other_results_are_not_overwritten(tmp_path):
    options = {"encodings": "hybrid", "runs": 2, "out": tmp_path, **RUN_ARGS}
    for _ in range(2):
        compare_encodings(TEXT, **options)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(OutputConflictError, match="another output directory"):
        compare_encodings(TEXT, seed=1, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
    assert sorted(path.suffix for path in files) == [".csv", ".json", ".png"]


def test_command_output_matches_python_call():
    arguments = ["templates", "/".join(ROWS), "--runs", "5", "--seed", "3", "--workers", "1"]
    stdout = CliRunner().invoke(app, arguments).stdout
    assert stdout == f"{compare_encodings(TEXT, runs=5, seed=3, **RUN_ARGS)}\n"


def test_command_module_does_not_import_numpy():
    script = "import sys, evolve.cli.template_command; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_settings_file_with_or_without_format_key_identifies_experiment(tmp_path):
    options = {"encodings": "hybrid", "runs": 2, "out": tmp_path, **RUN_ARGS}
    templates, path = [TEXT, "symmetric"], tmp_path / "templates.json"
    compare_encodings(templates, **options)
    content = json.loads(path.read_text())
    assert content.pop("format") == "devdyn-templates"
    path.write_text(json.dumps(content))
    compare_encodings(templates, **options)
    with pytest.raises(OutputConflictError):
        compare_encodings(templates[::-1], **options)
    for text in ("{", "[]", json.dumps(content | {"version": 2})):
        path.write_text(text)
        with pytest.raises(OutputConflictError):
            compare_encodings(templates, **options)
