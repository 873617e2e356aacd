"""Download the open collections, as BIDS datasets."""

import argparse
import shlex
from pathlib import Path

_PARTS = ("atlases", "healthy", "ms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the datasets go")
    parser.add_argument(
        "--only", nargs="+", choices=_PARTS, default=_PARTS, help="which datasets (default: all)"
    )
    parser.add_argument(
        "--heads", action="store_true", help="get the healthy scans as whole heads, not stripped"
    )
    parser.add_argument(
        "--mirror",
        metavar="URL",
        help="download from URL/<owner>/<repository>/<commit>/<path> instead of GitHub",
    )


def work_dir(args: argparse.Namespace) -> Path:
    return args.folder / ".work"


def run(args: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from bids_lesionsim.open_data import catalog, fetch

    offered = catalog.atlases(), catalog.healthy(heads=args.heads), catalog.ms()
    chosen = {part: c for part, c in zip(_PARTS, offered, strict=True) if part in args.only}
    for collection in chosen.values():
        print(f"{collection.name}: {collection.terms}\n", flush=True)

    total = sum(len(collection.downloads) for collection in chosen.values())
    console = Console(stderr=True, soft_wrap=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        row = bar.add_task("Fetching", total=total)

        def advance(path: Path) -> None:
            bar.advance(row)
            if not console.is_terminal:
                console.out(f"[{bar.tasks[0].completed:.0f}/{total}] {path}")

        fetch.fetch(args.folder, list(chosen.values()), args.mirror or fetch.GITHUB, advance)

    atlases, healthy, ms = (args.folder / collection.folder for collection in offered)
    if "atlases" in chosen:
        fetch.remember_atlases(atlases)
    if all(root.is_dir() for root in (atlases, healthy, ms)):
        study = ["bids-lesionsim", str(healthy), str(args.folder / "study")]
        options = ["--ms-dir", str(ms), "--atlas-dir", str(atlases)]
        print("To run the study:")
        print(" ", shlex.join([*study, "participant", *options]))
        print(" ", shlex.join([*study, "group"]))
    return 0
