"""A report's files and page."""

import csv
import json
import math
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from support.evolve_runs import run_command
from support.studies import run_study_in_threads, write_study_file

import evolve
from devdyn_envs import DevDynError
from evolve.reports import videos
from evolve.reports.aggregation import load_study_results
from evolve.reports.figures import plot_curves, plot_heat_map, plot_tests
from evolve.reports.publishing import publish_report
from evolve.studies.directory import StudyDirectory

MARKUP_LABEL = "=1+1 <script>alert(1)</script> $x^$ & 迷路"
STUDY = f"""
title = "</title><b>bold"
seeds = 4
tests = [{{ name = "@strong", env_args.left_motor_gain = 3 }}]

[[conditions]]
label = "{MARKUP_LABEL}"

[[conditions]]
controller = "fixed"
grid.env_args.pace = [0.1, 2]
grid.env_args.sensor_noise = [0, 1, 2]
"""
STUDY += "".join(
    f'[[claims]]\ntext = "<i>"\nexpect = "{expect}"\n'
    "first.env_args.pace = 2\nsecond.env_args.pace = 0.1\n"
    for expect in ("higher", "lower")
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_column(directory, column, name="runs.csv"):
    return np.array([float(row[column]) for row in read_rows(directory / "report" / name)])


def edit_json(path, edit):
    content = json.loads(path.read_text("utf-8"))
    edit(content)
    path.write_text(json.dumps(content))


def load_results(directory):
    study_directory = StudyDirectory(directory)
    return load_study_results(study_directory.load_studies()[0], study_directory)


def write_report(directory, has_figures=False):
    """Return the page's text. Each figure takes about a second, so by default none is drawn."""
    with pytest.MonkeyPatch.context() as patch:
        if not has_figures:
            patch.setattr("evolve.reports.html.generate_task_figures", lambda task: [])
        return Page(evolve.report(directory, videos=False, progress=False)).text


def list_report_files(directory):
    report = directory / "report"
    return {path.relative_to(report).as_posix() for path in report.rglob("[!.]*.*")}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    run_study_in_threads(write_study_file(directory, STUDY), directory / "out")
    evolve.report(directory / "out", workers=1, progress=False)
    return directory / "out"


def test_csv_lists_every_run_and_escapes_formulas(output_directory):
    rows = read_rows(output_directory / "report" / "runs.csv")
    results = [
        json.loads(path.read_text()) for path in output_directory.glob("runs/*/*/result.json")
    ]
    assert len(rows) == 28 and rows[0]["condition"] == f"'{MARKUP_LABEL}"
    assert {(int(row["seed"]), float(row["score"]), row["env_args.pace"]) for row in rows[4:]} == {
        (result["settings"]["seed"], result["score"], f"{result['settings']['env_args']['pace']:g}")
        for result in results
        if result["settings"]["controller"] == "fixed"
    }
    assert {row["test"] for row in read_rows(output_directory / "report" / "tests.csv")} == {
        "'@strong"
    }
    pairs = read_rows(output_directory / "report" / "comparisons.csv")
    assert len(pairs) == 21 and all(float(row["p_holm"]) >= float(row["p"]) for row in pairs)


def test_page_is_self_contained_and_escapes_labels(output_directory):
    page = Page(output_directory / "report" / "index.html")
    names = [tag for tag, _ in page.tags]
    assert (
        MARKUP_LABEL in page.text and "</title><b>bold" in page.text and "Reduced" not in page.text
    )
    assert not {"script", "link", "i"} & set(names)
    figure_count = len(list(output_directory.glob("report/figures/*.svg")))
    assert figure_count >= 5 and (names.count("img"), names.count("video")) == (figure_count, 4)
    assert all(
        attributes["src"].startswith("data:") for _, attributes in page.tags if "src" in attributes
    )
    linked = [
        output_directory / "report" / attributes["href"]
        for tag, attributes in page.tags
        if tag == "a"
    ]
    assert sum(path.read_bytes().startswith(b"%PDF") for path in linked) == figure_count


def test_labels_stay_text_in_figures_and_latex(output_directory):
    report = output_directory / "report"
    svg = ElementTree.parse(report / "figures/study-TMaze-curves.svg")
    assert "$x^$" in " ".join(svg.getroot().itertext())
    expected = r"=1+1 \textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{} \$x"
    assert expected in (report / "tables/study-TMaze-results.tex").read_text("utf-8")
    for name in ("conditions", "references", "thresholds", "curves", "run_curves"):
        assert read_rows(report / f"{name}.csv")[0]["condition"] == f"'{MARKUP_LABEL}"


def test_videos_share_one_episode_seed(output_directory, monkeypatch):
    calls = []
    monkeypatch.setattr(videos, "record", lambda policy, **options: calls.append(options))
    [jobs] = videos.select_videos(load_results(output_directory).tasks).values()
    assert len({job.run.seed for job in jobs}) > 1
    for job in jobs:
        job.start()()
    assert [call["seed"] for call in calls] == [0] * 4
    assert all(call["path"].exists() and call["path"].name != "champion.mp4" for call in calls)


def test_each_condition_has_references_of_its_own_env(output_directory):
    rows = read_rows(output_directory / "report/references.csv")
    for pace in (0.1, 2):
        label, env_args = f"fixed, pace={pace}, sensor_noise=2", {"pace": pace, "sensor_noise": 2}
        expected = evolve.evaluate("scripted", "TMaze", env_args=env_args | {"maze_time": 15})
        key = [label, "scripted policy", "test_fitness"]
        [row] = [r for r in rows if [r["condition"], r["reference"], r["measure"]] == key]
        actual = [float(row[name]) for name in ("mean", "low", "high")]
        assert actual == pytest.approx(expected.trial_fitness)
    svg = (output_directory / "report/figures/study-TMaze-sorted.svg").read_text("utf-8")
    assert "scripted policy, range over the envs" in svg


def test_curve_files_match_run_logs(output_directory):
    runs = load_results(output_directory).tasks[0].conditions[0].runs
    best = np.array([evolve.load_result(run.path).history["best"] for run in runs])
    assert read_column(output_directory, "best", "run_curves.csv")[:16] == pytest.approx(
        best.ravel()
    )
    expected = best.mean(axis=0), *stats.ttest_1samp(best, 0).confidence_interval()
    for column, values in zip(("best", "low", "high"), expected, strict=True):
        assert read_column(output_directory, column, "curves.csv")[:4] == pytest.approx(values)


def test_claim_verdicts_and_heat_map_positions(output_directory):
    study_results = load_results(output_directory)
    assert [result.verdict for result in study_results.claim_results] == ["agrees", "disagrees"]
    axes = Figure().subplots()
    plot_heat_map(axes, study_results.tasks[0].conditions[1:], 0, 1)
    scores = read_column(output_directory, "test_fitness")[4:]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("pace", "sensor_noise")
    assert axes.images[0].get_array().data == pytest.approx(scores.reshape(2, 3, 4).mean(axis=2).T)


def test_claim_over_several_conditions_counts_each_seed_once(output_directory):
    result = load_results(output_directory).claim_results[0]
    scores = read_column(output_directory, "test_fitness")[4:]
    slow, fast = scores.reshape(2, 3, 4).mean(axis=1)
    # Of the 70 ways to split eight ranks in half, two separate the halves wholly.
    assert slow.max() < fast.min() and result.rank_test.p_value == pytest.approx(2 / 70)
    assert (result.first.mean, result.second.mean) == pytest.approx((fast.mean(), slow.mean()))


def test_claim_excludes_seeds_missing_from_some_conditions(output_directory):
    study_results = load_results(output_directory)
    fast = study_results.tasks[0].conditions[4:]
    del fast[0].runs[2:]
    scores = [run.measures["test_fitness"] for condition in fast for run in condition.runs[:2]]
    assert study_results.claim_results[0].first.mean == pytest.approx(sum(scores) / 6)
    del fast[1].runs[:2]
    assert study_results.claim_results[0].verdict == "its conditions share no seed"
    fast[2].runs.clear()
    assert study_results.claim_results[0].verdict == "no runs yet"


def test_missing_damaged_and_misplaced_runs_are_reported_and_excluded(output_directory, tmp_path):
    copy = shutil.copytree(output_directory, tmp_path / "copy")
    runs = next(copy.glob("runs/*plastic*"))
    shutil.rmtree(runs / "seed-0")
    (runs / "seed-1" / "log.csv").write_text("junk")
    shutil.copy(runs / "seed-3" / "result.json", runs / "seed-2")
    text = write_report(copy)
    assert "not yet done: 1" in text and "cannot be read: 2" in text and "1 of 4" in text
    assert len(read_rows(copy / "report" / "runs.csv")) == 25
    design = copy / "studies" / "study.json"
    design.write_text(design.read_text().replace('"key": "', '"key": "../', 1))
    assert "damaged" in run_command("report", copy)
    assert "no study in" in run_command("report", tmp_path)


def test_quick_reproduction_is_marked_and_shows_published_scores(tmp_path, capsys):
    assert run_command("reproduce", "table-9.4", "--quick", "--out", tmp_path) == 0
    assert "index.html" in capsys.readouterr().out
    text = Page(tmp_path / "report" / "index.html").text
    assert "Reduced budget" in text and "Balaam" in text and "0.894" in text
    rows = read_rows(tmp_path / "report" / "runs.csv")
    assert len(rows) == 12 and {(row["table"], row["generations"]) for row in rows} == {
        ("9.4", "10")
    }
    assert "Did you mean 'tables'" in run_command("reproduce", "tabels")


def test_template_experiment_is_reported_with_published_values(tmp_path):
    run_study_in_threads(
        write_study_file(tmp_path, "templates.runs = 2", prefix=""), tmp_path / "out"
    )
    text = Page(evolve.report(tmp_path / "out", progress=False)).text
    expected = evolve.experiment_1(runs=2, progress=False)["symmetric", "hybrid"].mean
    assert f"hybrid{expected:,.0f}" in text and "404.5" in text and "1,650,600" in text


def test_curves_and_tests_show_student_intervals(output_directory):
    study_results = load_results(output_directory)
    condition, (curve_axes, test_axes) = study_results.tasks[0].conditions[0], Figure().subplots(2)
    plot_curves(curve_axes, [condition])
    vertices = curve_axes.collections[0].get_paths()[0].vertices
    band = vertices[vertices[:, 0] == vertices[:, 0].max(), 1]
    last_values = [evolve.load_result(run.path).history["best"][-1] for run in condition.runs]
    expected = stats.ttest_1samp(last_values, 0).confidence_interval()
    assert (band.min(), band.max()) == pytest.approx(expected, abs=1e-6)
    plot_tests(test_axes, [condition], study_results.study)
    expected = stats.ttest_1samp(read_column(output_directory, "trial_fitness", "tests.csv")[:4], 0)
    error_bar = test_axes.collections[0].get_segments()[1][:, 1]
    assert error_bar == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_non_finite_run_is_reported_and_excluded(phototaxis_directory, tmp_path, value):
    copy = shutil.copytree(phototaxis_directory, tmp_path / "copy")
    path = next(copy.glob("runs/*/seed-1/result.json"))
    edit_json(path, lambda result: result.update(test_fitness=value))
    text = write_report(copy)
    assert "cannot be read: 1" in text and "2 of 3" in text and "test_fitness" in text
    assert read_column(copy, "seed").tolist() == [0, 2]


@pytest.fixture(scope="module")
def phototaxis_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("phototaxis")
    text = """
        table = "9.1"
        task = "Phototaxis"
        controller = "fixed"
        generations = 2
        seeds = 3
        env_args.duration = 10
        optimizer_args.population = 4
        tests = [{ name = "unchanged task" }]
    """
    run_study_in_threads(write_study_file(directory, text, prefix=""), directory / "out")
    write_report(directory / "out", has_figures=True)
    return directory / "out"


def test_table_is_compared_on_plain_mean(phototaxis_directory):
    results = [*map(evolve.load_result, sorted(phototaxis_directory.glob("runs/*/seed-*")))]
    assert all(result.mean_return > result.score for result in results)
    condition = load_results(phototaxis_directory).tasks[0].conditions[0]
    assert condition.get_values().tolist() == [result.mean_return for result in results]
    expected = [result.test_mean_return for result in results]
    assert condition.get_values("unchanged task") == pytest.approx(expected)
    assert condition.get_values("kept") == pytest.approx([1] * sum(value > 0 for value in expected))
    text = Page(phototaxis_directory / "report" / "index.html").text
    assert f"{condition.get_values().mean() / condition.published_scores.mean():.0%}" in text


@pytest.mark.parametrize("measure", ["score", "mean_return"])
def test_missing_plain_mean_is_never_replaced_by_score(phototaxis_directory, tmp_path, measure):
    copy = shutil.copytree(phototaxis_directory, tmp_path / "copy")
    edit_json(copy / "studies/study.json", lambda record: record["content"].update(measure=measure))
    for path in copy.glob("runs/*/*/result.json"):
        edit_json(
            path, lambda result: [result.pop(name) for name in ("mean_return", "test_mean_return")]
        )
    text = write_report(copy, has_figures=True)
    assert "do not record mean_return" in text and "20–" in text and "dashed" not in text
    assert {row["mean_return"] for row in read_rows(copy / "report" / "runs.csv")} == {""}
    assert len(load_results(copy).tasks[0].measured_conditions) == (measure == "score")


@pytest.mark.parametrize("has_manifest", [True, False])
def test_report_deletes_only_generated_stale_files(phototaxis_directory, tmp_path, has_manifest):
    copy = shutil.copytree(phototaxis_directory, tmp_path / "copy")
    if not has_manifest:
        (copy / "report/.manifest.json").unlink()
    user_files = {"notes.csv", "comparisons.csv", "figures/study-Phototaxis-user.pdf"}
    for name in user_files:
        shutil.copy(copy / "report/figures/study-Phototaxis-tests.pdf", copy / "report" / name)
    stale_files = {"tests.csv", "tables/study-Phototaxis-tests.tex"}
    stale_files |= {f"figures/study-Phototaxis-tests.{suffix}" for suffix in ("pdf", "svg")}
    before = list_report_files(copy)
    edit_json(copy / "studies/study.json", lambda record: record["content"].update(tests=[]))
    write_report(copy, has_figures=True)
    assert before - list_report_files(copy) == stale_files


def test_report_preserves_edited_files(phototaxis_directory, tmp_path):
    copy = shutil.copytree(phototaxis_directory, tmp_path / "copy")
    for name in ("runs.csv", "tests.csv"):
        (copy / "report" / name).write_text("edited")
    edit_json(copy / "studies/study.json", lambda record: record["content"].update(tests=[]))
    with pytest.raises(DevDynError, match=r"would overwrite runs\.csv in"):
        write_report(copy)
    (copy / "report/runs.csv").rename(copy / "report/user.csv")
    write_report(copy)
    assert {(copy / "report" / name).read_text() for name in ("user.csv", "tests.csv")} == {
        "edited"
    }


def test_interrupted_report_leaves_no_file_marked_as_edited(phototaxis_directory, tmp_path):
    copy = shutil.copytree(phototaxis_directory, tmp_path / "copy")
    staging_directory = tmp_path / "staging"
    staging_directory.mkdir()
    (staging_directory / "runs.csv").write_text("new")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(shutil, "copyfile", None)
        publish_report(staging_directory, copy / "report")
    publish_report(staging_directory, copy / "report")
    assert list_report_files(copy) == {"runs.csv"}
