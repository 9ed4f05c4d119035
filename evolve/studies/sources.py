"""Matching saved designs to study files, so that files with the same name do not collide."""

import os
import re
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from pydantic import BaseModel

from evolve.studies.model import Study


class Source(BaseModel):
    """The path of a study file. One of its forms survives a move of the project or of ``out``."""

    absolute: str
    relative: str
    """Relative to the output directory."""

    @classmethod
    def from_path(cls, file: Path, output_directory: Path) -> Source:
        file, output_directory = file.resolve(), output_directory.resolve()
        is_same_drive = file.drive == output_directory.drive
        relative = file.relative_to(output_directory, walk_up=True) if is_same_drive else file
        return cls(absolute=str(file), relative=relative.as_posix())

    def get_paths(self, output_directory: Path) -> set[Path]:
        return {Path(self.absolute), (output_directory / self.relative).resolve()}


class DesignMatch(IntEnum):
    """How a saved design relates to a study file, from the weakest evidence to the strongest."""

    NONE = 0
    OVERLAPPING = 1
    """Its file is unknown or gone, and the two have runs in common."""
    COPY = 2
    """It is identical, but another file owns it."""
    EXTENDED = 3
    """Its file is unknown or gone, and the study has its title and all of its work."""
    SAME_FILE = 4


def match_design(saved: Study, source_paths: set[Path], study: Study, file: Path) -> DesignMatch:
    """Compare ``study``, read from ``file``, with a design saved from one of ``source_paths``."""
    if file.resolve() in source_paths:
        return DesignMatch.SAME_FILE
    if any(map(os.path.isfile, source_paths)):
        return (
            DesignMatch.COPY
            if saved == study.model_copy(update={"name": saved.name})
            else DesignMatch.NONE
        )
    saved_keys, keys = (
        {condition.key for condition in design.conditions} for design in (saved, study)
    )
    if saved.title == study.title and saved_keys <= keys:
        return (
            DesignMatch.EXTENDED
            if saved.templates in (None, study.templates)
            else DesignMatch.OVERLAPPING
        )
    return DesignMatch.OVERLAPPING if saved_keys & keys else DesignMatch.NONE


def filter_numbered_names(name: str, candidates: Iterable[str]) -> list[str]:
    """Return those of ``candidates`` that are NAME, NAME-2, NAME-3..., in that order."""
    pattern = re.compile(rf"{re.escape(name)}(-[2-9]|-[1-9]\d+)?")
    return sorted(filter(pattern.fullmatch, candidates), key=lambda text: (len(text), text))
