import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from agent_eval.cli.arguments import add_selection, run_options
from agent_eval.cli.run import show_run

if TYPE_CHECKING:
    from agent_eval.results.run import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    source = parser.add_mutually_exclusive_group().add_argument
    source("--fresh", action="store_true", help="ask everything anew")
    source(
        "--from",
        dest="adopt_from",
        type=Path,
        metavar="DIR",
        help="adopt the answers of a CI run's artifact, with no key",
    )
    parser.add_argument(
        "--declare", action="store_true", help="make each tool that is missing a fixture with a placeholder, and go on"
    )


def execute(args: argparse.Namespace) -> int:
    from agent_eval.engine.start import run_suite
    from agent_eval.options import Record

    mode = "live" if args.fresh else "replay" if args.adopt_from else "auto"
    options, declared = run_options(args, mode=mode, record=Record(args.adopt_from)), set[str]()
    while True:
        results = run_suite(options)
        if args.declare and results.missing_tools.keys() - declared:
            modes = dict.fromkeys(results.missing_tools, "fixture")
        else:
            code = show_run(results, options)
            if args.declare or not (results.missing_tools and sys.stdin.isatty() and sys.stdout.isatty()):
                return code
            if not (modes := _ask(results)):
                return code
        from agent_eval.reports.escape import one_line
        from agent_eval.reports.summary import usage_line
        from agent_eval.scaffolding.declaring import declare

        declare(options.project, results, modes)
        declared.update(modes)
        said = f"Declared in agent-eval.yml: {', '.join(modes)}. {usage_line(results)} Recording again."
        print(one_line(said), flush=True)


def _ask(results: "Results") -> dict[str, str]:
    from agent_eval.scaffolding.declaring import ask_for_modes

    try:
        return ask_for_modes(results)
    except EOFError:
        return {}
