"""The benchmark command runs and reports its measurements. No timing is asserted."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.evolve_runs import ROOT, run_interpreter

import devdyn_agents
from benchmarks import c_peers, interfaces, tables
from benchmarks.__main__ import SECTIONS
from benchmarks.timing import Options
from devdyn_envs import DevDynError

T_MAZE_OPTIONS = "--quick", "--task", "DevDyn-TMaze-v0", "--controller", "fixed"
# The widest instruction set reuses the programs that other tests compile.
INSTRUCTION_SET = "AVX-512" if c_peers.is_supported("AVX-512") else "AVX2"
C_SECTION = f"c-{INSTRUCTION_SET.replace('-', '').lower()}"
T_MAZE_TRIAL_STEPS = 4 * 4 * 300
needs_c_peers = pytest.mark.skipif(
    not (shutil.which("gcc") and c_peers.is_supported("AVX2")), reason="It needs gcc and AVX2."
)


def run_benchmarks(*arguments, expected_status=0):
    process = run_interpreter("-m", "benchmarks", *arguments, expected_status=expected_status)
    return process.stdout + process.stderr


def create_pair_result(task, controller, ratio):
    ratios = {"whole_ratio": ratio, "new_ratio": 2 * ratio, "evolved_ratio": ratio / 2}
    return {"task": task, "controller": controller, "speed": ratio, "c_speed": 1.0, **ratios}


def test_windows_exclude_setup_and_final_scoring():
    # Set-up takes 5 s. A generation has 1e6 steps, and takes 1 s until the 100th and 2 s after.
    samples = [(0, 0)] + [(g * 1e6, 5 + g + max(g - 100, 0)) for g in range(1, 300)]
    samples.append((325e6, 520))
    assert c_peers.compute_window_speeds(samples) == {"whole": 325 / 520, "new": 1, "evolved": 0.5}


def test_summary_has_geometric_means_and_lowest_pair():
    cases = ("TMaze", "fixed", 8.0), ("Learning", "fixed", 2.0), ("TMaze", "plastic", 0.5)
    table = c_peers.summarize_pairs("AVX2", 300, [create_pair_result(*case) for case in cases])
    assert [row[:2] for row in table.rows] == [["`fixed`", 2], ["`plastic`", 1], ["All", 3]]
    assert table.rows[0][2:] == pytest.approx([4, 1, 4, 8, 2, 2])
    assert [target.measured for target in table.targets] == pytest.approx([2, 0.5])
    assert "(TMaze, plastic)" in table.targets[1].description


@needs_c_peers
def test_resumed_comparison_measures_only_missing_pairs(tmp_path):
    path, saved_pair = tmp_path / "results.json", create_pair_result("TMaze", "plastic", 4.0)
    section = c_peers.summarize_pairs(INSTRUCTION_SET, 30, [saved_pair])._asdict()
    tables.write_results(path, {C_SECTION: section | {"quick": True, "is_complete": False}})
    arguments = C_SECTION, *T_MAZE_OPTIONS, "--controller", "plastic", "--json", path, "--resume"
    run_benchmarks(*arguments)
    section = tables.read_results(path)[C_SECTION]
    first_pair, pair = section["details"]
    assert section["is_complete"] and first_pair == saved_pair
    # Each finalist has 25 trials. DevDyn also tests its champion, and C omits a generation.
    assert pair["steps"] == (30 * 30 + 30 * 25 + 25) * T_MAZE_TRIAL_STEPS
    assert pair["c_steps"] == (29 * 30 + 30 * 25) * T_MAZE_TRIAL_STEPS
    assert pair["whole_ratio"] == pytest.approx(pair["speed"] / pair["c_speed"])


@needs_c_peers
def test_pacing_does_not_change_c_result(tmp_path):
    command = [c_peers.build_peer("falling", "AVX2", tmp_path), "Discrimination", "ctrnn", "1", "2"]
    report = json.loads(subprocess.check_output(command))
    paced_output = subprocess.check_output([*command, "paced=1"], input=b"\n\n")
    *samples, paced_report = map(json.loads, paced_output.splitlines())
    # An object falls 260 units at 0.3 a step, in each of a trial's 20 episodes.
    trial_steps = 20 * 867
    assert [steps for steps, _ in samples] == [0, 50 * trial_steps]
    assert paced_report["steps"] == report["steps"] == (2 * 50 + 5) * trial_steps
    assert paced_report["scores"] == report["scores"]


def test_unrelated_json_file_is_not_overwritten(tmp_path):
    unrelated_path = tmp_path / "other.json"
    unrelated_path.write_text("[1]")
    assert "is not a DevDyn benchmark file" in run_benchmarks(
        "step", "--json", unrelated_path, expected_status=1
    )
    assert unrelated_path.read_text() == "[1]"


def test_misspelled_section_error_suggests_name():
    assert "Did you mean 'vector'?" in run_benchmarks("vectr", expected_status=1)


def test_page_has_tables_and_summary_without_targets(tmp_path):
    def create_section(*targets, is_complete=True):
        table = tables.Table("Method.", ["Column"], [[1.5]], targets)
        return table._asdict() | {"machine": "A CPU", "quick": False, "is_complete": is_complete}

    sections = {
        "jax": create_section(tables.Target("Own table", 1.0, 2)),
        "c-avx2": create_section(is_complete=False),
        "step": create_section(
            tables.Target("Listed", 2.5, 3), tables.Target("Hidden", 1.0, 1, is_published=False)
        ),
    }
    results_path, page = tmp_path / "results.json", tmp_path / "page.md"
    tables.write_results(results_path, sections)
    names = "machine", "jax", "c-avx2", "summary"
    template = "".join(f"<!-- benchmark: {name} -->\n\n{{}}\n\n<!-- end -->\n" for name in names)
    page.write_text(template.format(*["stale"] * 4))
    run_benchmarks("--json", results_path, "--page", page)
    assert page.read_text() == template.format(
        "A CPU.",
        "Method.\n\n| Column |\n| ------ |\n| 1.50   |",
        "Not measured.",
        "| Path   | Measured |\n| ------ | -------- |\n| Listed | 2.50x    |",
    )

    for invalid_page, expected_error in (
        (template.replace("jax", "jacks"), "section 'jacks'"),
        (template.replace("<!-- end -->", "", 1), "must contain pairs"),
    ):
        page.write_text(invalid_page)
        with pytest.raises(DevDynError, match=expected_error):
            tables.rewrite_page(page, sections, ["jax", "c-avx2"])
        assert page.read_text() == invalid_page


def test_performance_page_matches_results(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/performance.md", tmp_path))
    tables.rewrite_page(page, tables.read_results(ROOT / "results/benchmark.json"), SECTIONS)
    assert page.read_text("utf-8") == (ROOT / "docs/performance.md").read_text("utf-8")


def test_reference_is_imported_from_its_own_directory(tmp_path):
    # This reference's `evaluate` reports 1e15 steps, and it registers no env.
    for package in interfaces.PACKAGES:
        (tmp_path / package).mkdir()
    (tmp_path / "evolve/__init__.py").write_text(
        "def evaluate(*arguments, **keywords): return type('Evaluation', (), {'steps': 1e15})"
    )
    (tmp_path / "devdyn_agents/__init__.py").touch()
    names = "evolve.evaluate, function", "env.reset"
    options = Options([], [], quick=True, reference=tmp_path, interfaces=names)
    table = interfaces.measure_interfaces(options)
    ratios = {row[0]: row[3] for row in table.rows}
    assert ratios[names[0]] < 1e-6 and ratios[names[1]] is None
    assert [target.measured for target in table.targets] == [ratios[names[0]]]


def test_unknown_reference_error_names_option():
    with pytest.raises(DevDynError, match=r"--reference must be .* got 'no-such-revision'"):
        interfaces.resolve_checkout("no-such-revision")


@pytest.mark.parametrize(("controller", "genes_per_unit"), [("fixed", 2), ("gru", 4)])
def test_multiply_add_count_matches_weight_genes(controller, genes_per_unit):
    policy = devdyn_agents.make(controller, "DevDyn-TMaze-v0", neurons=64, symmetric=False)
    # The other genes are biases and time constants. A GRU's two motors also have biases.
    other_gene_count = 64 * genes_per_unit + 2 * (controller == "gru")
    assert interfaces.count_multiply_adds(controller, 64) == policy.genes - other_gene_count
