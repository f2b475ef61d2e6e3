"""How a Python check's return value is read, on each version of Python, whose bytecode differs."""

import sys

import pytest

from support.pythons import python_of

HELPERS = """
import functools, re
def plain(output):
    if "rude" in output:
        return "too rude"
def found(output):
    return re.search("zzz", output)
def wrapped(check):
    def wrapper(output):
        return check(output)
    return wrapper
class Polite:
    def __call__(self, output):
        return plain(output)
instance, partial, decorated = Polite(), functools.partial(plain), wrapped(plain)
decorated_search, lambda_search = wrapped(found), lambda output: re.search("zzz", output)
async def later(output):
    return plain(output)
async def awaited(output):
    return await later(output)
async def awaited_search(output):
    return found(output)
"""
PASSES = [
    "assert re.search('ell', output)",
    "assert not re.search('zzz', output), 'found'",
    "return",
    "return None",
    "return 'ell' in output",
    "if re.search('zzz', output): return output.upper()",
    "return 'found' if re.search('zzz', output) else None",
    "return None if re.search('ell', output) else output.upper()",
    "return ', '.join(re.findall('zzz', output)) or None",
    "return next((f'says {word}' for word in ['zzz'] if word in output), None)",
    "return plain(output)",
    "complaint = plain(output)\n    return complaint",
    "complaint = None\n    if len(output) > 99:\n        complaint = 'too long'\n    return complaint",
    "complaint = None if len(output) < 99 else 'too long'\n    return complaint",
    "with open(__file__):\n        return None",
    "for word in ['zzz']:\n        if re.search(word, output):\n            return word",
]
COMPUTED = [
    "return re.search('zzz', output)",
    "return re.compile('zzz').match(output)",
    "match = re.search('zzz', output)\n    return match",
    "match = None\n    for word in ['zzz']:\n        match = re.search(word, output)\n    return match",
    "return re.search('ell', output) and re.search('zzz', output)",
    "return {'a': True}.get('b')",
    "return {'ok': None}['ok']",
    "return found(output)",
    "with open(__file__):\n        return re.search('zzz', output)",
]
NO_VERDICT = ["return re.search('ell', output)", "return re.findall('zzz', output)", "return 1"]
BODIES = {f"check_{number}": body for number, body in enumerate([*PASSES, *COMPUTED, *NO_VERDICT])}
OTHER_VERSIONS = [pytest.param(version, marks=pytest.mark.slow) for version in ("3.10", "3.13")]


@pytest.mark.parametrize("version", [None, *OTHER_VERSIONS])
def test_a_none_passes_only_where_it_was_written(version, project):
    source = HELPERS + "".join(f"def {name}(output):\n    {body}\n" for name, body in BODIES.items())
    searches = ["decorated_search", "lambda_search", "awaited_search"]
    names = [*BODIES, "instance", "partial", "decorated", "awaited", *searches]
    case = {"id": "a", "expect": {"python": [f"checks:{name}" for name in names]}}
    project.suite([case], "def run(): return 'hello'").write("checks.py", source)
    run = project.replay("--python", python_of(version) if version else sys.executable).expect(1)

    failures = run.results["cases"][0]["trials"][0]["failures"]
    said = dict(finding["message"].removeprefix("checks:").split(": ", 1) for finding in failures)
    complaints = {BODIES.get(name, name): complaint for name, complaint in said.items()}
    assert set(complaints) == {*COMPUTED, *searches, *NO_VERDICT}
    for check, complaint in complaints.items():
        assert ("which is no verdict" if check in NO_VERDICT else "returned a computed None") in complaint
        assert "Use an assert" in complaint
