"""Replacing one report by the next, in a directory that may also hold the user's files."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from devdyn_envs.common.atomic_io import write_atomically
from devdyn_envs.common.errors import OutputConflictError
from evolve.manifest import Manifest

PAGE_FILE, MANIFEST_FILE = "index.html", ".manifest.json"
REPORT_FILE_PATTERN = re.compile(
    r"index\.html|\w+\.csv|figures/[^/\\]+\.(pdf|svg)|tables/[^/\\]+\.tex"
)
"""The only relative paths that a report deletes, whatever its manifest lists."""


def _find_linked_files(directory: Path) -> dict[str, Path]:
    """Return the files of a report that has no manifest: its page and the page's link targets."""
    page_path = directory / PAGE_FILE
    page = page_path.read_text("utf-8", "replace") if page_path.is_file() else ""
    if "Made by DevDyn" not in page:
        return {}
    names = {PAGE_FILE, *map(unquote, re.findall(r'<a href="([^"#]+)"', page))}
    paths = {name: directory / name for name in filter(REPORT_FILE_PATTERN.fullmatch, names)}
    return {name: path for name, path in paths.items() if path.is_file()}


def publish_report(staging_directory: Path, output_directory: Path) -> None:
    """Copy a staged report to ``output_directory``, and delete the previous one's stale files.

    Only files that a report wrote, and that are unchanged since, are replaced or deleted.

    Raises:
        OutputConflictError: If any other file has the name of a staged file.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(output_directory / MANIFEST_FILE)
    if not manifest.path.exists() and (linked_files := _find_linked_files(output_directory)):
        manifest.add_files(linked_files)
    staged_files = {
        path.relative_to(staging_directory).as_posix(): path
        for path in sorted(staging_directory.rglob("*.*"))
    }
    if conflicts := list(filter(manifest.is_user_file, staged_files)):
        raise OutputConflictError(
            f"The report would overwrite {', '.join(conflicts)} in {output_directory}, which it "
            "did not write or which changed since. Rename or delete each, then report again."
        )
    manifest.add_files(staged_files)
    # The page is written last, so that its links are never broken.
    for name in sorted(staged_files, key=lambda name: name == PAGE_FILE):
        (output_directory / name).parent.mkdir(exist_ok=True)
        with write_atomically(output_directory / name) as temporary_path:
            shutil.copyfile(staged_files[name], temporary_path)
    for name in manifest.digests.keys() - staged_files.keys():
        if REPORT_FILE_PATTERN.fullmatch(name) and manifest.owns_file(name):
            (output_directory / name).unlink()
    manifest.retain_files(staged_files)
