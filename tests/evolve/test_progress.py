"""Progress as plain lines and as a bar."""

import pytest
from support.evolve_runs import run_tiny_evolution

from devdyn_envs.common import compile_time
from evolve import progress


@pytest.fixture(autouse=True)
def default_terminal_environment(monkeypatch):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


def capture_progress(monkeypatch, capsys, total, updates, initial_count=0):
    """Return the progress output for ``updates``, pairs of a time and a completed count."""
    now = 0
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    with progress.Progress("Generation", total, True, initial_count) as bar:
        for now, count in updates:  # noqa: B007
            bar.update(count, 0.5)
    output = capsys.readouterr()
    assert not output.out
    return output.err


def test_lines_are_printed_periodically_and_at_end(monkeypatch, capsys):
    updates = (0.1, 1), (1, 100), (2, 200), (7, 700), (10, 1000), (10, 1000)
    assert capture_progress(monkeypatch, capsys, 1000, updates).splitlines() == [
        "Generation 100/1,000  best fitness 0.500, 0:00:09 left",
        "Generation 700/1,000  best fitness 0.500, 0:00:03 left",
        "Generation 1,000/1,000  best fitness 0.500, 0:00:00 left",
    ]


def test_remaining_time_excludes_work_before_resume(monkeypatch, capsys):
    assert "0:01:30 left" in capture_progress(
        monkeypatch, capsys, 1000, [(10, 910)], initial_count=900
    )


def test_remaining_time_excludes_compile_time(monkeypatch, capsys):
    now = 0
    for module in (progress, compile_time):
        monkeypatch.setattr(module, "monotonic", lambda: now)
    monkeypatch.setattr(compile_time, "_total_seconds", 7)
    monkeypatch.setattr(compile_time, "_last_end", 0)
    with progress.Progress("Frame", 61, True) as bar:
        with compile_time.measure_compile_time(), compile_time.measure_compile_time():
            now = 100
        now = 101
        bar.update(1)
    assert "0:01:00 left" in capsys.readouterr().err


def test_remaining_time_is_never_negative(monkeypatch, capsys):
    assert ", 0:00:00 left" in capture_progress(monkeypatch, capsys, 10, [(10, 20)])


def test_short_job_prints_nothing(monkeypatch, capsys):
    assert not capture_progress(monkeypatch, capsys, 2, [(0.1, 1), (0.2, 2)])


@pytest.mark.parametrize(("terminal", "has_bar"), [("xterm", True), ("dumb", False)])
def test_bar_requires_terminal_that_can_redraw(terminal, has_bar, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", terminal)
    output = capture_progress(monkeypatch, capsys, 10, [(1, 1), (2, 10)])
    assert "1/10  best fitness 0.500, 0:00:09 left" in output
    assert ("━" in output) == has_bar


def test_run_reports_both_stages_unless_progress_is_false(monkeypatch, capsys):
    monkeypatch.setattr(progress, "INITIAL_DELAY", -1)
    run_tiny_evolution()
    assert not capsys.readouterr().err
    best = run_tiny_evolution(progress=True).history["best"][-1]
    output = capsys.readouterr().err
    assert f"Generation 4/4  best fitness {best:.3f}" in output and "Scoring 600/600" in output
