"""Parsing the command line, and turning whatever goes wrong into one line."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from fastmetrics._runtime.version import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _add_output(parser: argparse.ArgumentParser, *, ci: float | None = None) -> None:
    parser.add_argument(
        "--ci", type=float, default=ci, metavar="LEVEL", help="a confidence level, such as 0.95"
    )
    parser.add_argument("--resamples", type=int, default=1000, metavar="N", help="bootstrap replicates")
    parser.add_argument("--seed", type=int, default=0, help="the bootstrap's seed")
    parser.add_argument("--format", choices=["table", "json", "csv"], default="table")


def _add_columns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="Parquet, Arrow, CSV or JSON Lines; or a folder or glob"
    )
    parser.add_argument("--true", metavar="COL", help="labels, targets or relevance")
    parser.add_argument("--weight", metavar="COL")
    parser.add_argument("--query", metavar="COL", help="query or user ids, for ranking metrics")
    parser.add_argument("--item", metavar="COL", help="item ids, to refuse duplicates and break ties")
    parser.add_argument("--cluster", metavar="COL", help="ids whose rows are resampled together")
    parser.add_argument(
        "--pos-label", metavar="LABEL", help="the positive class, unless labels are 0/1 or true/false"
    )
    parser.add_argument("--convention", choices=["trec", "xgboost", "lightgbm"], help="for ranking metrics")
    parser.add_argument(
        "--nan-policy", choices=["raise", "omit"], default="raise", help="for rows with a missing value"
    )
    parser.add_argument("--memory-limit", metavar="SIZE", help="such as 512MB; by default half the machine's")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="fastmetrics", description="Fast, exact model-evaluation metrics.")
    top.add_argument("--version", action="version", version=VERSION)
    commands = top.add_subparsers(dest="command", required=True)
    metrics_help = "names, as in f1,ndcg@10,fbeta:beta=0.5"

    evaluate = commands.add_parser("evaluate", help="score the predictions in files")
    _add_columns(evaluate)
    evaluate.add_argument("--pred", metavar="COL", help="predicted labels or values")
    evaluate.add_argument(
        "--score", metavar="COL", nargs="+", help="scores; or a column per class, in sorted order"
    )
    evaluate.add_argument("--by", metavar="COL", action="append", help="score each group; may be repeated")
    evaluate.add_argument("--metrics", metavar="A,B", help=metrics_help)
    evaluate.add_argument("--report", metavar="OUT.html", help="also write a page with intervals and plots")
    _add_output(evaluate)

    compare = commands.add_parser("compare", help="test whether models differ")
    _add_columns(compare)
    for option, what in (("--score", "scores"), ("--pred", "predictions")):
        compare.add_argument(option, metavar="COL", nargs="+", action="extend", help=f"each model's {what}")
    compare.add_argument("--metric", "--metrics", dest="metrics", metavar="NAME")
    compare.add_argument(
        "--method", default="auto", help="auto, delong, mcnemar, t, randomization or bootstrap"
    )
    _add_output(compare, ci=0.95)

    trec = commands.add_parser("trec", help="score a TREC run")
    trec.add_argument("qrels")
    trec.add_argument("run")
    trec.add_argument(
        "--metrics", metavar="A,B", default="map,ndcg@10,precision@10,recall@100,mrr", help=metrics_help
    )
    trec.add_argument("--min-relevance", type=float, default=1, metavar="GRADE")
    _add_output(trec)

    text = commands.add_parser("text", help="score generated text, a sentence to a line")
    text.add_argument("--hypotheses", metavar="FILE", required=True)
    text.add_argument("--references", metavar="FILE", required=True, nargs="+", action="extend")
    text.add_argument("--metrics", metavar="A,B", default="bleu,chrf,rouge1,rouge2,rougeL", help=metrics_help)
    text.add_argument("--tokenize", choices=["13a", "intl", "zh", "char", "none"], help="BLEU's tokeniser")
    text.add_argument("--wordnet", metavar="FOLDER", help="WordNet's files, for METEOR")
    _add_output(text)

    commands.add_parser("list", help="name the metrics")
    demo = commands.add_parser("demo", help="time the headline jobs on generated rows")
    demo.add_argument("--rows", type=int, default=10_000_000)
    commands.add_parser("warmup", help="fill the cache of compiled kernels, as when building a container")
    return top


def _say(message: Any, *_: Any) -> None:
    text = "".join(c if c.isprintable() else " " for c in " ".join(str(message).split()))
    print(f"fastmetrics: {text}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(record=True) as notes:
            output = getattr(import_module("fastmetrics.cli.commands"), f"run_{options.command}")(options)
        for note in dict.fromkeys(str(note.message) for note in notes):
            _say(note)
        if output is not None:
            print(output, flush=True)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (
        ValueError,
        TypeError,
        OSError,
        ImportError,
        MemoryError,
        ArithmeticError,
        NotImplementedError,
    ) as error:
        _say(import_module("fastmetrics.cli.output").in_option_words(str(error) or type(error).__name__))
        return 1
    return 0
