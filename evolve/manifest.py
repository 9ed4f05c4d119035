"""Distinguishing the files that DevDyn wrote in an output directory from the user's."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.fingerprinting.external_inputs import compute_file_digest

MANIFEST_FORMAT = FileFormat("manifest", version=1, max_bytes=16 << 20)


class Manifest:
    """A JSON file that holds the digests of generated files, by path relative to its directory.

    A file is added before it is written. The digest of the content that it replaces is retained,
    so that a crash between the two steps does not turn a generated file into a user's file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digests: dict[str, str] = {}
        self._replaced_digests: dict[str, str] = {}
        self.source: Any = None
        """A JSON description of the inputs that the files were generated from."""
        if path.exists():
            with MANIFEST_FORMAT.open_json(path) as content:
                self.digests, self.source = dict(content["files"]), content["source"]
                self._replaced_digests = dict(content.get("replaced", {}))

    def owns_file(self, name: str) -> bool:
        """Return whether the file ``name`` exists and is unmodified since it was added."""
        return self._find_verified_digest(name) is not None

    def is_user_file(self, name: str) -> bool:
        """Return whether ``name`` exists with content that DevDyn did not write."""
        return os.path.lexists(self.path.parent / name) and not self.owns_file(name)

    def list_owned_files(self) -> list[Path]:
        """Return the paths directly in the directory for which ``owns_file`` holds."""
        return [path for path in self.path.parent.iterdir() if self.owns_file(path.name)]

    def add_file(self, name: str, content_path: Path | None = None) -> None:
        """Record the file ``name``, whose content may still be at a temporary ``content_path``."""
        self.add_files({name: content_path or self.path.parent / name})

    def add_files(self, content_paths: Mapping[str, Path]) -> None:
        """Record several files in one write, given the path of each one's content by its name."""
        for name, content_path in content_paths.items():
            digest, current_digest = (
                compute_file_digest(content_path),
                self._find_verified_digest(name),
            )
            if current_digest and current_digest != digest:
                self._replaced_digests[name] = current_digest
            self.digests[name] = digest
        self._save()

    def retain_files(self, names: Iterable[str]) -> None:
        """Remove every record except the latest digests of ``names``."""
        self.digests, self._replaced_digests = {name: self.digests[name] for name in names}, {}
        self._save()

    def _find_verified_digest(self, name: str) -> str | None:
        """Return the digest of the file ``name`` if it is one that was recorded for it."""
        path = self.path.parent / name
        if name not in self.digests or not path.is_file():
            return None
        digest = compute_file_digest(path)
        return digest if digest in (self.digests[name], self._replaced_digests.get(name)) else None

    def _save(self) -> None:
        content = {"source": self.source, "files": self.digests}
        if self._replaced_digests:
            content["replaced"] = self._replaced_digests
        MANIFEST_FORMAT.write_json(self.path, content)
