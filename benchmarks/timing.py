"""The options and timing utilities that all benchmark sections use."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import IO, Any

from devdyn_envs import DevDynError

ROOT = Path(__file__).parent.parent
T_MAZE = "DevDyn-TMaze-v0"


class SectionSkipped(Exception):
    """Raised by a section that cannot run. The message is the reason."""


class TrainingStopped(Exception):
    """Raised by a callback, to end a run without its final scoring."""


@dataclass(frozen=True)
class Options:
    """The command-line options that sections read."""

    tasks: Sequence[str]
    controllers: Sequence[str]
    quick: bool = False
    jax: Path | None = None
    gymnax: Path | None = None
    reference: Path | None = None
    interfaces: Sequence[str] = ()
    saved_details: Sequence[dict] = ()
    """The ``Table.details`` of the interrupted section that ``--resume`` continues."""

    def scale_count(self, default: int) -> int:
        """Return a count of steps or generations, divided by 10 under ``--quick``."""
        return max(default // 10, 1) if self.quick else default

    def scale_seconds(self, default: float) -> float:
        """Return a duration, divided by 10 under ``--quick``."""
        return default / 10 if self.quick else default

    def get_round_count(self, default: int) -> int:
        """Return the number of repetitions, which is 1 under ``--quick``."""
        return 1 if self.quick else default


def measure_best_rates[Key: Hashable](
    round_count: int, samplers: Mapping[Key, Callable[[], float]]
) -> dict[Key, float]:
    """Return each sampler's maximum rate. Samplers are interleaved, so load affects all equally."""
    samples = [{key: sampler() for key, sampler in samplers.items()} for _ in range(round_count)]
    return {key: max(sample[key] for sample in samples) for key in samplers}


def measure_median_pair[Sample](
    round_count: int,
    measure: Callable[[int], Sample],
    sizes: tuple[int, int],
    key: Callable = float,
) -> tuple[Sample, Sample]:
    """Measure both ``sizes`` consecutively in each round, and return the median pair by ratio.

    Use it for a ratio near its target, where one outlier would decide a ratio of maxima.
    """
    pairs = [(measure(sizes[0]), measure(sizes[1])) for _ in range(round_count)]
    return sorted(pairs, key=lambda pair: key(pair[1]) / key(pair[0]))[round_count // 2]


def time_call(function: Callable, *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    """Call ``function``, and return the elapsed seconds and its result."""
    start_time = perf_counter()
    result = function(*arguments, **keywords)
    return perf_counter() - start_time, result


@contextmanager
def pin_to_cores(core_count: int) -> Iterator[None]:
    """Restrict this thread and its children to ``core_count`` cores, if the platform allows."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    previous_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(previous_cores)[-core_count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, previous_cores)


def run_subprocess(*command: Any, **environment: str) -> str:
    """Run ``command`` in the repository root, and return its standard output."""
    arguments = list(map(str, command))
    process = subprocess.run(
        arguments, capture_output=True, text=True, cwd=ROOT, env=os.environ | environment
    )
    if process.returncode:
        raise DevDynError(
            f"{' '.join(arguments)} exited with status {process.returncode}:\n"
            f"{process.stderr.strip()}"
        )
    return process.stdout


def run_json_module(python: Any, module: str, *arguments: Any) -> list[Any]:
    """Run ``python -m module``, and return each line of its output parsed as JSON."""
    return list(map(json.loads, run_subprocess(python, "-m", module, *arguments).splitlines()))


@dataclass(frozen=True)
class JsonProcess:
    """A running child process that prints lines of JSON."""

    process: Any
    error_file: IO[str]

    def write(self, text: str) -> None:
        # If the child has exited, the next ``read`` reports why.
        with suppress(BrokenPipeError):
            self.process.stdin.write(text.encode())

    def read(self) -> Any:
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self.error_file.seek(0)
        raise DevDynError(
            f"{' '.join(self.process.args)} exited with status {status}:\n"
            f"{self.error_file.read().strip()}"
        )

    def request(self, value: Any) -> Any:
        """Send ``value`` as a line of JSON, and return the reply."""
        self.write(json.dumps(value) + "\n")
        return self.read()


@contextmanager
def open_json_process(*command: Any, **environment: str) -> Iterator[JsonProcess]:
    """Start ``command`` in the repository root. It is killed if the block raises an exception."""
    with (
        tempfile.TemporaryFile("w+") as error_file,
        subprocess.Popen(
            list(map(str, command)),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=error_file,
            cwd=ROOT,
            env=os.environ | environment,
        ) as process,
    ):
        try:
            yield JsonProcess(process, error_file)
        except BaseException:
            process.kill()
            raise
