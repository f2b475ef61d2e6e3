"""Makes up a result for a tool that has none yet, in the shape that the tool says it returns."""

import dataclasses
import enum
import types
import typing
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..functions import innermost

_DEEPEST = 4


def placeholder_text(tool: str) -> str:
    return f"Placeholder for the result of {tool}. Go on as if it had succeeded."


def is_placeholder(tool: str, result: Any) -> bool:
    """Whether it still holds a text that was made up here."""
    if isinstance(result, dict):
        return any(value == f"placeholder {key}" or is_placeholder(tool, value) for key, value in result.items())
    return (
        any(is_placeholder(tool, each) for each in result)
        if isinstance(result, list)
        else result == placeholder_text(tool)
    )


def placeholder_for(tool: str, function: Any) -> Any:
    returned: Any = str
    with suppress(Exception):
        returned = typing.get_type_hints(innermost(function)).get("return", str)
    return _sample(returned, placeholder_text(tool), 0)


def _sample(kind: Any, text: str, depth: int) -> Any:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _sample(next(part for part in parts if part is not type(None)), text, depth)
    if origin is typing.Literal:
        return parts[0]
    if not isinstance(origin, type) or issubclass(origin, str | bytes) or depth > _DEEPEST:
        return next(iter(origin)).value if isinstance(origin, enum.EnumMeta) else text
    if origin in (bool, int, float):
        return origin(1)
    if fields := _fields(origin):
        return {name: _sample(part, f"placeholder {name}", depth + 1) for name, part in fields.items()}
    if issubclass(origin, Mapping):
        return {"placeholder": _sample(parts[-1] if parts else str, text, depth + 1)}
    return [_sample(parts[0] if parts else str, text, depth + 1)] if issubclass(origin, Sequence) else text


def _fields(kind: type) -> dict[str, Any]:
    if fields := getattr(kind, "model_fields", None):
        return {name: field.annotation for name, field in fields.items()}
    with suppress(NameError):
        return typing.get_type_hints(kind) if dataclasses.is_dataclass(kind) or typing.is_typeddict(kind) else {}
    return {}
