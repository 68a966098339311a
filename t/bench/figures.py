"""A table of targets and what was measured."""

import re
import sys
from dataclasses import dataclass


@dataclass
class Figure:
    case: str
    target: str
    measured: str
    met: bool


def table(headings, rows):
    """In Markdown, as the manual has it."""
    print("| " + " | ".join(headings) + " |\n|" + "---|" * len(headings))
    for row in rows:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def report(parser, cases, options):
    """Runs the cases that `options.only` matches. Exits with 1 if a target is missed."""
    names = [name for name in cases if re.search(options.only, name)]
    if not names:
        parser.error(f"no case matches {options.only}")

    print("| Case | Target | Measured |\n| --- | --- | --- |", flush=True)
    missed = []
    for name in names:
        for figure in cases[name](options):
            verdict = "" if figure.met else ", missed"
            print(f"| {figure.case} | {figure.target} | {figure.measured}{verdict} |", flush=True)
            missed += [] if figure.met else [name]
    if missed:
        sys.exit("MISSED: " + ", ".join(dict.fromkeys(missed)))
