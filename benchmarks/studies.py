"""Runs a benchmark's studies by name, and prints their tables as Markdown rows."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path


def row(name: str, values: Iterable[object]) -> None:
    cells = (f"{value:.3f}" if isinstance(value, float) else str(value) for value in values)
    print("|", name, "|", " | ".join(cells), "|", flush=True)


def run_studies(description: str, *studies: Callable[[Path], None]) -> None:
    by_name = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("studies", nargs="*", default=list(by_name), help=", ".join(by_name))
    arguments = parser.parse_args()
    for name in arguments.studies:
        print(f"\n## {name}")
        by_name[name](arguments.data)
