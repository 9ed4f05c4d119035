"""Checks of the methods that a user's subclass of a task, brain or policy overrides."""

import dis
import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from types import CodeType, FunctionType
from typing import Any

from devdyn_envs.common.errors import PluginError
from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module

MIN_SIMILARITY = 0.75
"""The ``difflib`` ratio at which a name counts as a misspelling: one wrong letter in four."""


def get_user_members(cls: type) -> dict[str, Any]:
    """Return the attributes of ``cls`` that are defined outside DevDyn, by name."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if is_builtin_module(base.__module__):
            members = {name: value for name, value in members.items() if name not in vars(base)}
        elif not is_toolchain_module(base.__module__):
            members |= vars(base)
    return members


def _get_user_methods(cls: type) -> Iterator[FunctionType]:
    for value in get_user_members(cls).values():
        # Python generates __annotate__ for a class with annotations.
        if isinstance(value, FunctionType) and value.__name__ != "__annotate__":
            yield value


def locate_function(function: Any) -> str:
    """Return the name, file and line of ``function``."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
    return f"{name} ({code.co_filename}, line {code.co_firstlineno})" if code else name


def locate_class(cls: type) -> str:
    """Return the name, file and line of ``cls``."""
    # A class from a notebook or from exec() has no module file, but its methods' code has one.
    files = [
        method.__code__.co_filename
        for method in _get_user_methods(cls)
        if method.__qualname__.startswith(f"{cls.__qualname__}.")
    ]
    file = files[0] if files else getattr(inspect.getmodule(cls), "__file__", cls.__module__)
    line = vars(cls).get("__firstlineno__")
    return f"{cls.__name__} ({file}, line {line})" if line else f"{cls.__name__} ({file})"


def locate_hook(cls: type, name: str) -> str:
    """Return the location of the user's method ``name``, or of ``cls`` if DevDyn defines it."""
    method = get_user_members(cls).get(name)
    if isinstance(method, FunctionType):
        return locate_function(method)
    return f"{name} of {locate_class(cls)}"


def locate_uses(cls: type, attribute: str) -> str:
    """Return the location of each use of ``attribute`` in the user's methods of ``cls``."""
    locations = [
        f"{cls.__name__}.{method.__name__} "
        f"({method.__code__.co_filename}, line {instruction.line_number})"
        for method in _get_user_methods(cls)
        for instruction in dis.get_instructions(method)
        if instruction.argval == attribute
    ]
    return " or ".join(dict.fromkeys(locations)) or locate_class(cls)


def check_hooks(
    cls: type,
    base: type,
    required: Collection[str],
    optional: Collection[str],
    reserved: Collection[str] = (),
    parameter_names: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Check that no hook of ``cls`` is missing, misspelt or has a wrong signature.

    Args:
        cls: The class to check. Built-in classes are skipped.
        base: The class that declares the hooks, with their signatures.
        required: The methods that ``cls`` must not inherit from ``base``.
        optional: The methods and class attributes that it may override.
        reserved: Methods that DevDyn calls and that a subclass has no need to override.
        parameter_names: The parameters after ``self``, for required hooks whose signature does not
            come from ``base``. The caller checks those signatures.

    Raises:
        PluginError: At the first invalid hook.
    """
    if is_builtin_module(cls.__module__):
        return
    members, parameter_names = get_user_members(cls), parameter_names or {}
    _check_spelling(cls, base, members, [*required, *optional])
    for name in required:
        if getattr(cls, name) is getattr(base, name):
            raise PluginError(
                f"{locate_class(cls)} has no {name} method. "
                f"Define {format_signature(base, name, parameter_names.get(name))} in that class."
            )
    for name in (*required, *optional, *reserved):
        declaration = getattr(base, name)
        is_overridden = name in members and isinstance(declaration, FunctionType)
        if not is_overridden or name in parameter_names:
            continue
        max_count = declaration.__code__.co_argcount
        counts = range(max_count - len(declaration.__defaults__ or ()), max_count + 1)
        if not any(accepts_arguments(members[name], count) for count in counts):
            hint = "Rename it" if name in reserved else "Use that signature"
            raise PluginError(
                f"{locate_hook(cls, name)} does not match {base.__name__}."
                f"{format_signature(base, name)}, which DevDyn calls. {hint}."
            )


def check_removed_hooks(cls: type, names: Collection[str]) -> None:
    """Raise a ``PluginError`` if ``cls`` overrides one of ``names``, which DevDyn does not call.

    A method of such a name is valid if another method of ``cls`` calls it.
    """
    methods = list(_get_user_methods(cls))
    for method in methods:
        name = method.__name__
        if name in names and not any(
            _reads_attribute(other.__code__, name) for other in methods if other is not method
        ):
            raise PluginError(
                f"{locate_function(method)} is never called: {name} is not a hook. Move its code "
                "into a hook, or call it from one."
            )


def check_hooks_not_shadowed(kernel: object, hooks: Collection[str]) -> None:
    """Raise a ``PluginError`` if an instance attribute of ``kernel`` has the name of a hook."""
    for name in hooks:
        if name in vars(kernel) and not callable(vars(kernel)[name]):
            raise PluginError(
                f"{locate_hook(type(kernel), '__init__')} assigns self.{name}, which hides the "
                f"{name} method that DevDyn calls. Rename the attribute."
            )


def build_missing_init_error(cls: type, arguments: str) -> PluginError:
    """Return the error for a ``cls`` whose base was not initialised with ``arguments``."""
    return PluginError(
        f"{locate_hook(cls, '__init__')} does not initialise its base class. "
        f"Begin it with super().__init__({arguments})."
    )


def _check_spelling(cls: type, base: type, members: dict[str, Any], hooks: list[str]) -> None:
    """Reject a member that resembles a hook, unless the user's code uses it or defines the hook."""
    undefined = {name.lower(): name for name in hooks if name not in members}
    parents = [parent for parent in cls.__mro__ if is_builtin_module(parent.__module__)]
    for name, value in members.items():
        if name.startswith("_") or name in hooks or any(hasattr(each, name) for each in parents):
            continue
        for match in get_close_matches(name.lower(), undefined, cutoff=MIN_SIMILARITY):
            hook = undefined[match]
            is_same_kind = callable(value) == callable(getattr(base, hook))
            if is_same_kind and abs(len(name) - len(hook)) <= 2 and not _is_used(cls, name):
                raise PluginError(
                    f"{locate_hook(cls, name)} is never used. Did you mean {hook!r}? "
                    f"Rename it to {hook}, or to _{name} if it is not meant as that hook."
                )


def _is_used(cls: type, name: str) -> bool:
    """Return whether ``cls``, or a function or class of its module, refers to ``name``."""
    namespaces = {id(method.__globals__): method.__globals__ for method in _get_user_methods(cls)}
    values = list[Any](cls.__mro__)
    for namespace in namespaces.values():
        values += namespace.values()
    for owner in [value for value in values if issubclass(type(value), type)]:
        values += get_user_members(owner).values()
    functions = (value.fget if type(value) is property else value for value in values)
    return any(
        _reads_attribute(inspect.unwrap(function).__code__, name)
        for function in functions
        if type(function) is FunctionType
        and type(inspect.unwrap(function)) is FunctionType
        and not is_builtin_module(function.__module__)
    )


def _reads_attribute(code: CodeType, name: str) -> bool:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    is_attribute = name in code.co_names and any(
        instruction.opname == "LOAD_ATTR" and instruction.argval == name
        for instruction in dis.get_instructions(code)
    )
    return is_attribute or any(_reads_attribute(inner, name) for inner in nested)


def accepts_arguments(method: object, argument_count: int) -> bool:
    """Return whether ``method`` accepts ``argument_count`` positional arguments, with ``self``."""
    if not isinstance(method, FunctionType):
        return callable(method) or isinstance(method, classmethod)
    try:
        inspect.signature(method).bind(*[None] * argument_count)
    except TypeError:
        return False
    return True


def format_signature(cls: type, name: str, parameter_names: Sequence[str] | None = None) -> str:
    """Return ``name(self, ...)``, with ``parameter_names`` or else those that ``cls`` declares."""
    if parameter_names is None:
        code = getattr(cls, name).__code__
        parameter_names = code.co_varnames[1 : code.co_argcount]
    return f"{name}({', '.join(['self', *parameter_names])})"
