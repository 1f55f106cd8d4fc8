"""Runs the suites, and prints Markdown tables."""

import argparse
import importlib
import re
import sys

from benchmarks.report import Comparison, Figure, describe_machine, print_tables

SUITES = (
    "solvers",
    "losses",
    "service",
    "suite",
    "forecasts",
    "features",
    "explanations",
    "accuracy",
    "scale",
    "operations",
    "limits",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--only", default="", help="run the jobs whose names match this pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    print(describe_machine(), flush=True)
    for suite in arguments.suites or SUITES:
        print(f"\n### {suite}", flush=True)
        rows: list[Comparison | Figure] = []
        for name, job in importlib.import_module(f"benchmarks.{suite}").JOBS.items():
            if re.search(arguments.only, name):
                for row in job(name):
                    print(row, file=sys.stderr, flush=True)
                    rows.append(row)
        print_tables(rows)


if __name__ == "__main__":
    main()
