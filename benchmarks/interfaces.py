"""Public interfaces and large networks, beside those of another checkout or git revision."""

import sys
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.tables import Table, Target
from benchmarks.timing import (
    ROOT,
    JsonProcess,
    Options,
    SectionSkipped,
    open_json_process,
    pin_to_cores,
    run_subprocess,
)
from devdyn_envs import DevDynError

PACKAGES = "devdyn_envs", "devdyn_agents", "evolve"
SENSOR_COUNT, MOTOR_COUNT = 8, 2
GATE_COUNTS = {"fixed": 1, "plastic": 1, "gru": 3}
UNIT_COUNTS = 64, 128


class Comparison(NamedTuple):
    rate: float
    """This checkout's median."""
    ratios: list[float]
    """Its rate over the reference's, in each round. Empty without a reference."""


def resolve_checkout(reference: str) -> Path:
    """Return the directory ``reference``, or else export that git revision under ``build/``."""
    if all(Path(reference, package).is_dir() for package in PACKAGES):
        return Path(reference).resolve()
    try:
        commit = run_subprocess("git", "rev-parse", "--verify", f"{reference}^{{commit}}").strip()
    except DevDynError:
        raise DevDynError(
            f"--reference must be a DevDyn checkout or a git revision, got {reference!r}."
        ) from None
    checkout = ROOT / "build" / "references" / commit
    if not checkout.exists():
        checkout.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=checkout.parent) as directory:
            archive_path, contents = Path(directory, "archive.tar"), Path(directory, "contents")
            run_subprocess("git", "archive", "--output", archive_path, commit, *PACKAGES)
            with tarfile.open(archive_path) as archive:
                archive.extractall(contents)
            contents.rename(checkout)
    return checkout


@contextmanager
def open_workers(options: Options) -> Iterator[tuple[list[JsonProcess], dict[str, str]]]:
    """Yield a worker for this checkout and for any reference, and each interface's unit."""
    command = sys.executable, "-P", ROOT / "benchmarks" / "interface_worker.py"
    with ExitStack() as stack:
        workers = []
        for checkout in filter(None, (ROOT, options.reference)):
            process = open_json_process(
                *command, options.scale_seconds(1), PYTHONPATH=str(checkout)
            )
            workers.append(stack.enter_context(process))
            header = workers[-1].read()
            if not checkout.samefile(header["root"]):
                raise DevDynError(f"The worker must import {checkout}, got {header['root']}.")
        yield workers, header["units"]


def compare_rates(workers: Sequence[JsonProcess], request: Any, round_count: int) -> Comparison:
    """Send ``request`` to each worker in turn, and reverse their order in every other round."""
    rates, ratios = [], []
    for round_index in range(round_count):
        order = -1 if round_index % 2 else 1
        reply, *reference_replies = [worker.request(request) for worker in workers[::order]][
            ::order
        ]
        if "error" in reply:
            raise DevDynError(f"Measuring {request!r} failed with {reply['error']}")
        rates.append(reply["rate"])
        for reference_reply in reference_replies:
            if "rate" in reference_reply:
                ratios.append(reply["rate"] / reference_reply["rate"])
            elif not round_index:
                print(f"The reference cannot run {request!r}: {reference_reply['error']}")
    return Comparison(median(rates), ratios)


def _create_reference_targets(
    description: str, comparisons: dict[str, Comparison], limit: float
) -> list[Target]:
    ratios = {name: median(value.ratios) for name, value in comparisons.items() if value.ratios}
    if not ratios:
        return []
    name = min(ratios, key=ratios.__getitem__)
    description = f"{description} against the reference, lowest ({name})"
    return [Target(description, ratios[name], limit, is_published=False)]


def _summarize_ratios(ratios: list[float]) -> list[float | None]:
    return [function(ratios) if ratios else None for function in (median, min, max)]


def measure_interfaces(options: Options) -> Table:
    round_count = options.get_round_count(5)
    with open_workers(options) as (workers, units):
        comparisons = {
            name: compare_rates(workers, name, round_count)
            for name in units
            if any(text in name for text in options.interfaces or [""])
        }
    if not comparisons:
        raise SectionSkipped(f"--interface matches none of {'; '.join(units)}")
    figures = [
        Target(description, comparisons[name].rate * factor, None, unit)
        for name, description, factor, unit in (
            ("evolve.evaluate", "`evolve.evaluate` of `plastic`", 1e-6, "M steps/s"),
            ("evolve.evaluate, wrapped env", "The same in a wrapped env", 1e-6, "M steps/s"),
            ("evolve.record", "`evolve.record` to MP4, on all cores", 1, " frames/s"),
        )
        if name in comparisons
    ]
    return Table(
        f"Each interface in the T maze unless named, the median of {round_count} rounds. A ratio "
        "is this checkout's speed over the reference's in the same round.",
        ["Interface", "A second", "Unit", "Median ratio", "Lowest", "Highest"],
        [
            [name, rate, units[name], *_summarize_ratios(ratios)]
            for name, (rate, ratios) in comparisons.items()
        ],
        [*figures, *_create_reference_targets("Interfaces", comparisons, 1)],
    )


def count_multiply_adds(controller: str, unit_count: int) -> int:
    """Return the number of weights that one step applies, counting both of a mirrored pair."""
    return unit_count * (GATE_COUNTS[controller] * (unit_count + SENSOR_COUNT) + MOTOR_COUNT)


def measure_large_networks(options: Options) -> Table:
    round_count, rows, details, comparisons = options.get_round_count(3), [], [], {}
    if not (controllers := [name for name in GATE_COUNTS if name in options.controllers]):
        raise SectionSkipped(f"it needs one of the controllers {', '.join(GATE_COUNTS)}")
    with pin_to_cores(1), open_workers(options) as (workers, _):
        for controller in controllers:
            rows.append([f"`{controller}`"])
            for unit_count in UNIT_COUNTS:
                name = f"{controller}, {unit_count} units"
                comparisons[name] = compare_rates(workers, [controller, unit_count], round_count)
                rate, ratios = comparisons[name]
                multiply_add_count = count_multiply_adds(controller, unit_count)
                rows[-1] += [multiply_add_count, rate * multiply_add_count / 1e9]
                ratio = median(ratios) if ratios else None
                details.append({"network": name, "steps_a_second": rate, "reference_ratio": ratio})
    return Table(
        "The GA's generations after its first, in the T maze on one core, the median of "
        f"{round_count} runs. A multiply-add is one weight applied in one step, so plasticity's "
        "own arithmetic is not counted.",
        [
            "Controller",
            *(
                column
                for unit_count in UNIT_COUNTS
                for column in (f"Multiply-adds, {unit_count} units", "Billions a second")
            ),
        ],
        rows,
        _create_reference_targets("Networks of 64 to 128 units", comparisons, 2),
        details,
    )
