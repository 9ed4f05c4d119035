"""The errors that DevDyn raises, and messages common to several modules."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches

from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module


class DevDynError(ValueError):
    """The base of DevDyn's errors, and the error for an invalid argument.

    The message names the cause, and is all that the command line prints.
    """


class FileFormatError(DevDynError):
    """A file is damaged, too large, or of another format or version."""


class OutputConflictError(DevDynError):
    """An output directory is locked, or holds results or files that would be overwritten."""


class PluginError(DevDynError):
    """A user's task, controller, optimiser, encoding or fitness term failed or is invalid."""


class KernelError(PluginError):
    """A kernel does not compile, or failed a run-time check."""


class DeviceError(DevDynError):
    """A GPU is unavailable or out of memory, or cannot run a kernel."""


class WorkerError(DevDynError):
    """A study's workers or its scheduler are unavailable."""


def make_plugin_error(source: str, error: Exception) -> PluginError:
    """Return a ``PluginError`` naming ``source`` and the innermost user frame of ``error``."""
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__")
        if not (is_builtin_module(module) or is_toolchain_module(module)):
            location = f" ({frame.f_code.co_filename}, line {line})"
    return PluginError(
        f"{source} failed with {type(error).__name__}: {collapse_whitespace(error)}{location}"
    )


def collapse_whitespace(message: object) -> str:
    """Return ``str(message)`` with each run of whitespace replaced by one space."""
    return " ".join(str(message).split())


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> DevDynError:
    """Return the error for a ``name`` that is not in ``choices``, with the closest match."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    query = str(name).lower()
    substring_matches = sorted(
        (choice for choice in choices_by_lowercase if query and query in choice), key=len
    )
    matches = substring_matches or get_close_matches(query, choices_by_lowercase, n=1)
    hint = f" Did you mean {choices_by_lowercase[matches[0]]!r}?" if matches else ""
    listing = ", ".join(choices_by_lowercase.values()) or "none"
    return DevDynError(f"Unknown {kind} {name!r}.{hint} The choices are: {listing}.")
