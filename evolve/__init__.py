"""Evolving, evaluating and recording DevDyn's robots."""

__devdyn_builtin__ = True

# Names load on first use, so that `devdyn --help` need not wait for NumPy and Gymnasium.
lazy from evolve.analysis.runner import analyze
lazy from evolve.evaluation import Evaluation, evaluate
lazy from evolve.listing import catalogue
lazy from evolve.manual_control import play
lazy from evolve.open_ended.experiments import compare_encodings, experiment_1, experiment_2
lazy from evolve.open_ended.template import Template
lazy from evolve.optimizers.archive import Archive, load_archive
lazy from evolve.optimizers.base import Optimizer
lazy from evolve.optimizers.neat_settings import read_neat_config
lazy from evolve.plugins import Encoding, FitnessTerm, register
lazy from evolve.reports.html import report
lazy from evolve.reproduction import reproduce
lazy from evolve.rollouts.arena import Arena
lazy from evolve.rollouts.outcomes import Outcomes
lazy from evolve.runs.callbacks import Generation
lazy from evolve.runs.result import Result, load_result
lazy from evolve.runs.runner import run
lazy from evolve.runs.videos import record_evolution, record_population
lazy from evolve.studies.runner import study
lazy from evolve.suite.runner import benchmark
lazy from evolve.video.recording import record

__all__ = [
    "Archive",
    "Arena",
    "Encoding",
    "Evaluation",
    "FitnessTerm",
    "Generation",
    "Optimizer",
    "Outcomes",
    "Result",
    "Template",
    "analyze",
    "benchmark",
    "catalogue",
    "compare_encodings",
    "evaluate",
    "experiment_1",
    "experiment_2",
    "load_archive",
    "load_result",
    "play",
    "read_neat_config",
    "record",
    "record_evolution",
    "record_population",
    "register",
    "report",
    "reproduce",
    "run",
    "study",
]
