"""Builds the object that a framework hands to tools and prompts, from the case's `run_context`."""

import dataclasses
import typing
from contextlib import suppress
from typing import Any

from . import current
from .current import SuiteMismatch


def build_context(kind: Any, given: Any) -> Any:
    """Where the case gives none, one with its defaults if it can be made so."""
    if given is None:
        with suppress(Exception):
            return _build(kind, {}) if _is_record(kind) else None
        current.running().lacking_context = kind.__name__
        return None
    try:
        return _build(kind, given)
    except Exception as error:
        raise SuiteMismatch("run_context", f"`run_context` does not make a {kind.__name__}: {error}") from None


def advice_on(error: BaseException) -> str:
    """What to add to a crash that may come from the lack of a context."""
    lacking = current.running().lacking_context
    if not (lacking and "'NoneType' object" in str(error)):
        return ""
    return f". The agent takes a {lacking}: give the case a run_context, or make the target a function that builds one"


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "model_validate"))


def _build(kind: Any, given: Any) -> Any:
    if not (isinstance(given, dict) and _is_record(kind)):
        return given
    known = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind.model_fields
    # pydantic would drop it, and the case would test nothing.
    if unknown := [name for name in given if name not in known]:
        raise TypeError(f"it has no field {unknown[0]!r}. It has: {', '.join(known)}")
    if not dataclasses.is_dataclass(kind):
        return kind.model_validate(given)
    hints: dict[str, Any] = {}
    with suppress(NameError):
        hints = typing.get_type_hints(kind)
    build: Any = kind
    return build(**{name: _build(hints.get(name), value) for name, value in given.items()})
