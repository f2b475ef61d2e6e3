"""Runs the project's own Python checks, and reads what they return."""

import dis
import sys
import traceback
from collections.abc import Callable
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import current
from .importing import resolve
from .python_target import call_with

_HOW_TO_ANSWER = "Use an assert, return True or False, or return a message to fail and a literal None to pass"


def complaint_of(reference: str, evidence: dict[str, Any]) -> str | None:
    try:
        verdict, is_written = _call(resolve(reference, "expect"), evidence)
    except current.SuiteMismatch:
        raise
    except AssertionError as error:
        return str(error) or f"assertion failed: {traceback.extract_tb(error.__traceback__)[-1].line}"
    except BaseException as error:
        return f"raised {type(error).__name__}: {error}"
    if verdict is None and not is_written:
        return f"returned a computed None, as re.search does for no match. That is no verdict. {_HOW_TO_ANSWER}"
    # numpy's and pandas' comparisons give a boolean of their own.
    if isinstance(verdict, bool) or type(verdict).__name__ in ("bool", "bool_"):
        return None if verdict else "returned False"
    if verdict is None or (isinstance(verdict, str) and verdict):
        return verdict
    return f"returned {verdict!r}, which is no verdict. {_HOW_TO_ANSWER}"


class _Return(NamedTuple):
    """Where a function returned None, and the return of None that came directly before it."""

    code: CodeType
    offset: int
    before: "_Return | bool"


def _call(check: Callable[..., Any], evidence: dict[str, Any]) -> tuple[Any, bool]:
    """What the check returns, and whether a None was written in its code.

    `return None` means no complaint and `return re.search(...)` means no match. Only the code tells them apart.
    """
    function = getattr(check, "func", check)  # inside a functools.partial
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    latest: _Return | bool = False
    own: _Return | bool = True

    def note(frame: FrameType, event: str, value: Any) -> None:
        nonlocal latest, own
        if event == "c_return":
            latest = value is next  # whose default is written
        elif event == "return":
            latest = _Return(frame.f_code, frame.f_lasti, latest) if value is None else False
            if frame.f_code is code:
                own = latest

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        verdict = call_with(check, evidence)
    finally:
        sys.setprofile(previous)
    return verdict, _is_written(own)


def _is_written(returned: _Return | bool) -> bool:
    """Follows a None back through the helpers that passed it on."""
    while isinstance(returned, _Return):
        instructions = list(dis.get_instructions(returned.code))
        last = [each for each in instructions if each.offset <= returned.offset][-1]
        for source in [last] if last.opname == "RETURN_CONST" else _sources(last, instructions):
            is_variable = source.opname.startswith(("LOAD_FAST", "LOAD_DEREF"))
            if _loads_none(source) or (is_variable and _holds_no_result(source.argval, instructions)):
                return True
        returned = returned.before
    return returned


def _sources(taker: dis.Instruction, instructions: list[dis.Instruction]) -> list[dis.Instruction]:
    """The instructions that can give this one its value: one for each branch of `a if b else c`."""
    return [
        source
        for source, following in pairwise(instructions)
        if following is taker or (following.opname == "JUMP_FORWARD" and following.argval == taker.offset)
    ]


def _holds_no_result(name: str, instructions: list[dis.Instruction]) -> bool:
    """Whether a variable starts as None and is never given what a call returned, as in `complaint = None`."""
    stores = [each for each in instructions if each.opname.startswith("STORE") and each.argval == name]
    stored = [source for store in stores for source in _sources(store, instructions)]
    return any(map(_loads_none, stored)) and not any("CALL" in source.opname for source in stored)


def _loads_none(instruction: dis.Instruction) -> bool:
    return instruction.opname in ("LOAD_CONST", "RETURN_CONST") and instruction.argval is None
