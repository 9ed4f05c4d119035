"""The codec of versioned files: JSON, or ``.npz`` with a JSON header. Neither uses pickle."""

import csv
import io
import json
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from pydantic import ValidationError

from devdyn_envs.common.atomic_io import expand_path, write_atomically
from devdyn_envs.common.errors import DevDynError, FileFormatError
from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.common.validation import format_validation_error

PARSE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    csv.Error,
    EOFError,
    TokenError,
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
)


@contextmanager
def wrap_parse_errors(path: Path, kind: str) -> Iterator[None]:
    """Convert any failure to interpret the file at ``path`` to a ``FileFormatError``."""
    try:
        yield
    except FileFormatError:
        raise
    except DevDynError as error:
        raise FileFormatError(f"Cannot use {path}: {error}") from None
    except PARSE_ERRORS as error:
        if isinstance(error, ValidationError):
            cause = format_validation_error(error).removesuffix(".")
        elif isinstance(error, KeyError):
            cause = f"the key {error} is missing"
        else:
            cause = str(error).partition("\n")[0]
        message = f"{path} is damaged, or is not a DevDyn {kind} file ({cause})."
        raise FileFormatError(message) from None


@dataclass(frozen=True)
class FileFormat:
    """A kind of file, whose header has ``format`` set to ``devdyn-KIND``, and ``version``."""

    kind: str
    version: int
    max_bytes: int
    """The maximum size of a file to read, both compressed and decompressed."""

    def write_json(self, path: Path, content: dict[str, Any], indent: int | None = 2) -> None:
        """Write ``content`` atomically, after the header's keys."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(self._add_header(content), indent=indent) + "\n")

    @contextmanager
    def open_json(self, path: Path) -> Iterator[dict[str, Any]]:
        """Yield the file's content. A parse error in the block is attributed to the file."""
        with wrap_parse_errors(path, self.kind):
            self.check_size(path.stat().st_size)
            content = json.loads(path.read_bytes())
            self.check_header(content)
            yield content

    def write_archive(self, path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        """Write an ``.npz`` file atomically."""
        header_bytes = np.frombuffer(json.dumps(self._add_header(header)).encode(), np.uint8)
        with (
            write_atomically(expand_path(path)) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            np.savez(file, header=header_bytes, allow_pickle=False, **arrays)

    @contextmanager
    def open_archive(self, path: Path) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        """Yield the header and the arrays. A parse error in the block is attributed to the file."""
        path = expand_path(path)
        if not path.is_file():
            raise DevDynError(f"There is no {self.kind} file at {path}.")
        with wrap_parse_errors(path, self.kind):
            with defer_interrupts(), path.open("rb") as file:
                self.check_size(path.stat().st_size)
                try:
                    arrays = self._read_arrays(file)
                except OSError as error:
                    # An invalid offset in the file makes zipfile seek out of bounds.
                    raise ValueError(error) from None
            header = json.loads(arrays.pop("header").tobytes())
            self.check_header(header)
            yield header, arrays

    def check_size(self, byte_count: int) -> None:
        """Raise ``DevDynError`` if ``byte_count`` exceeds ``max_bytes``."""
        if byte_count > self.max_bytes:
            raise DevDynError(
                f"its size, {byte_count:,} bytes, exceeds the limit of {self.max_bytes:,} bytes."
            )

    def check_version(self, version: Any) -> None:
        """Raise ``DevDynError`` unless ``version`` is this format's version."""
        if version != self.version:
            raise DevDynError(
                f"it has format version {version!r}, and this DevDyn reads version "
                f"{self.version}. Upgrade DevDyn."
            )

    def check_header(self, header: dict[str, Any]) -> None:
        """Raise ``DevDynError`` unless ``header`` has this format's name and version."""
        if header["format"] != f"devdyn-{self.kind}":
            raise DevDynError(f"it is a {header['format']} file, not a devdyn-{self.kind} file.")
        self.check_version(header["version"])

    def _add_header(self, content: dict[str, Any]) -> dict[str, Any]:
        return {"format": f"devdyn-{self.kind}", "version": self.version, **content}

    def _read_arrays(self, file: BinaryIO) -> dict[str, np.ndarray]:
        # The ZipFile is local, so its finalizer runs while interrupts are still deferred.
        archive = zipfile.ZipFile(file)
        members = archive.infolist()
        self.check_size(sum(member.file_size for member in members))
        return {
            member.filename.removesuffix(".npy"): _read_array(archive, member) for member in members
        }


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    # Only these two methods stop decompressing at the requested size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"unsupported compression method {member.compress_type}")
    # Reading to the end verifies the checksum before anything is parsed.
    with archive.open(member) as compressed:
        data = compressed.read(member.file_size + 1)
    # np.load would allocate the size that the header states before finding the data missing.
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    flat = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if fortran_order else "C").copy()
