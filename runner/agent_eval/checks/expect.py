"""The registry of checks, and `Expect`, the model that has a key for each."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, get_args, get_origin

from pydantic import Field, create_model

from agent_eval.checks.check import Check, Itemized
from agent_eval.fields import Model

_MODULES = [
    "output",
    "language",
    "json_output",
    "python",
    "budgets",
    "endings",
    "tools",
    "trajectory",
    "operations",
    "route",
    "policy",
    "retrieval",
    "exposure",
    "under_faults",
]


def _checks_in(module: str) -> Iterator[type[Check[Any]]]:
    for kind in vars(import_module(f"agent_eval.checks.{module}")).values():
        if isinstance(kind, type) and issubclass(kind, Check) and "key" in vars(kind):
            yield kind


def _field(kind: type[Check[Any]]) -> tuple[Any, Any]:
    value, description = kind.value_type(), kind.__doc__
    if issubclass(kind, Itemized):
        collection = get_origin(value) if get_origin(value) in (list, dict) else get_origin(get_args(value)[0])
        return value, Field(default_factory=collection, description=description)
    return value | None if kind.default is None else value, Field(kind.default, description=description)


CHECKS = {kind.key: kind for module in _MODULES for kind in _checks_in(module)}
_FIELDS: dict[str, Any] = {key: _field(kind) for key, kind in CHECKS.items()}
_EMPTY: tuple[object, ...] = ([], {})


class Expect(create_model("Keys", __base__=Model, **_FIELDS)):  # type: ignore[misc]
    def checks(self, case_data: Sequence[Any] = ()) -> list[Check[Any]]:
        """Those that will run, in the registry's order."""
        written = self.model_fields_set
        return [
            CHECKS[key](value, key in written, case_data)
            for key, value in vars(self).items()
            if value is not None and value is not False and value not in _EMPTY
        ]

    def selected(self) -> list[str]:
        return [check.key for check in self.checks()]

    @property
    def secret_values(self) -> list[str]:
        return [value for check in self.checks() for value in check.secret_values]

    @property
    def secret_columns(self) -> list[str]:
        return [column for check in self.checks() for column in check.secret_columns]


def looser_checks(old: Expect, new: Expect) -> list[str]:
    """The keys under which `new` may pass a trace that `old` does not."""
    after = {check.key: check for check in new.checks()}
    before = {check.key: check for check in old.checks()}
    weakened = [key for key, check in before.items() if key not in after or not _is_kept(check, after[key])]
    return weakened + [key for key, check in after.items() if key not in before and check.asks_for_crash]


def is_no_looser(old: Expect, new: Expect) -> bool:
    """Whether every trace that does not pass `old` certainly does not pass `new`."""
    return not looser_checks(old, new)


def _is_kept(old: Check[Any], new: Check[Any]) -> bool:
    return new.is_as_strict_as(old) and (new.is_written or not old.is_written)
