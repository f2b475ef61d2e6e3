"""Changes to the user's YAML files that keep their comments and layout."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from agent_eval.files import write_atomically
from agent_eval.suite.documents import plain_scalar, read_text

_LONGEST_INLINE = 90


@contextmanager
def editing(project: Path, name: str) -> Iterator[Any]:
    """Yields the file's document, and writes it back. A file that does not exist is an empty list."""
    path = (project / name).resolve()
    text = read_text(path, name) if path.exists() else ""
    yaml = _yaml()
    # A list at the top, as of cases, usually stands at the margin, and lists inside it are indented. It is edited
    # two columns further in, so that comments keep their places.
    is_at_margin = not re.match(r"(?:[ \t]*(?:#.*|---.*)?\n)*(?:[\w\"'{]| +-)", text)
    document = yaml.load(re.sub(r"(?m)^(?!---|$)", "  ", text) if is_at_margin else text) or CommentedSeq()
    yield document
    edited = _dumped(yaml, document, outdent=is_at_margin)
    is_crlf = path.exists() and b"\r\n" in path.read_bytes()
    write_atomically(path, edited.replace("\n", "\r\n") if is_crlf else edited)


def as_written(value: Any, *, is_top: bool = True) -> Any:
    """A JSON value as a person would write it: short things on one line, and quotes wherever there could be doubt."""
    if isinstance(value, str):
        is_plain = re.fullmatch(r"[A-Za-z_][\w.-]*", value, re.ASCII) and plain_scalar(value) == value
        return value if is_plain else DoubleQuotedScalarString(value)
    written: Any
    if isinstance(value, dict):
        written = CommentedMap({as_written(key): as_written(item, is_top=False) for key, item in value.items()})
    elif isinstance(value, list):
        written = CommentedSeq(as_written(item, is_top=False) for item in value)
    else:
        return value
    if not is_top and len(repr(value)) <= _LONGEST_INLINE:
        written.fa.set_flow_style()
    return written


def as_yaml(value: Any) -> str:
    is_list = isinstance(value, list)
    return _dumped(_yaml(), CommentedSeq(map(as_written, value)) if is_list else as_written(value), outdent=is_list)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 10_000
    # In `[return: a]`, a key that the user adds would become an item of its own.
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml


def _dumped(yaml: YAML, document: Any, *, outdent: bool) -> str:
    text = io.StringIO()
    yaml.dump(document, text)
    return re.sub(r"(?m)^  ", "", text.getvalue()) if outdent else text.getvalue()
