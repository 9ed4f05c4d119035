"""A run's plot and video. A file of the same name that the user made is never replaced."""

from collections.abc import Callable
from pathlib import Path

lazy from matplotlib.figure import Figure

from devdyn_envs.common.atomic_io import find_unused_path, write_atomically
from evolve.manifest import Manifest
from evolve.rollouts.origins import warn_user

PLOT_FILE, VIDEO_FILE, MANIFEST_FILE = "fitness.png", "champion.mp4", ".media.json"


class RunMedia:
    def __init__(self, directory: Path) -> None:
        self.directory, self._manifest = directory, Manifest(directory / MANIFEST_FILE)

    def _tracks_ownership(self) -> bool:
        """Return False before a run's first plot, and for a run older than manifests."""
        return any(name.endswith(".png") for name in self._manifest.digests)

    def _find_unused_path(self, name: str, label: str = "") -> Path:
        path = self.directory / name
        return find_unused_path(f"{path.with_suffix('')}{label}", path.suffix)

    def _choose_path(self, name: str) -> Path:
        path = self._find_unused_path(name)
        if path.name != name:
            warn_user(f"This run did not write {self.directory / name}, so it writes {path.name}.")
        return path

    def remove_outdated(self, has_earlier_result: bool) -> None:
        """Remove the media of the result that is being replaced. Rename any of unknown source."""
        for path in self._manifest.list_owned_files():
            path.unlink()
        if has_earlier_result and not self._tracks_ownership():
            for name in filter(self._manifest.is_user_file, (PLOT_FILE, VIDEO_FILE)):
                (self.directory / name).rename(self._find_unused_path(name, "-previous"))

    def save_plot(self, figure: Figure) -> None:
        path = self._choose_path(PLOT_FILE)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path)
            self._manifest.add_file(path.name, temporary_path)

    def has_video(self) -> bool:
        if not self._tracks_ownership() and (self.directory / VIDEO_FILE).exists():
            return True
        return any(path.suffix == ".mp4" for path in self._manifest.list_owned_files())

    def save_video(self, record_to: Callable[[Path], object]) -> None:
        path = self._choose_path(VIDEO_FILE)
        record_to(path)
        self._manifest.add_file(path.name)
