"""Parsing the command line."""

import argparse
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fastmetrics", description="Fast, exact model-evaluation metrics.")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="time the headline jobs on generated rows")
    demo.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args(arguments)
    from fastmetrics.cli.demo import run_demo

    run_demo(options.rows)
    return 0
