"""Times the group level on a large study: a finished one, with its subjects repeated.

Exits 1 if the report reaches 20 MB.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import APP, measure
from bids_lesionsim import store
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.study.plan import planned_cases, read_plans
from bids_lesionsim.tsv import read_table
from bids_lesionsim.workflow.ledger import Ledger

_LARGEST_REPORT_MB = 20


def add_copy(source: OutputFolder, large: OutputFolder, number: int) -> None:
    """Link the files under new subject labels, and rewrite the records to match."""

    def renamed(text: str) -> str:
        return re.sub(r"sub-[A-Za-z0-9]+", rf"\g<0>c{number}", text)

    for path in (*source.root.glob("sub-*/**/*.*"), *source.root.glob("hosts/*/*")):
        link = large.root / renamed(str(path.relative_to(source.root)))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    for page in source.root.glob("sub-*.html"):
        shutil.copy(page, large.root / renamed(page.name))
    for path in source.records.glob("tasks/**/*.json"):
        record = large.root / renamed(str(path.relative_to(source.root)))
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(renamed(path.read_text()))
    for path in source.plans.iterdir():
        plan = re.sub(r'("person": "[^"]*)', rf"\1c{number}", renamed(path.read_text()))
        store.write_text(large.plans / f"{number}-{path.name}", plan)
    stored = store.read_json(large.provenance)
    stored["Terms"] |= {renamed(name): values for name, values in Ledger(source).provenance.items()}
    store.write_json(large.provenance, stored)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a finished study")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--unscored", action="store_true", help="as after a sharded run")
    args = parser.parse_args()
    source = OutputFolder(args.out.resolve())
    copies = -(-args.cases // len(list(planned_cases(read_plans(source)))))
    with tempfile.TemporaryDirectory() as folder:
        large = OutputFolder(Path(folder))
        shutil.copytree(source.root / "donors", large.root / "donors", copy_function=os.symlink)
        store.write_bytes(large.provenance, source.provenance.read_bytes())
        for number in range(copies):
            add_copy(source, large, number)
        if args.unscored:
            shutil.rmtree(large.records / "tasks" / "score")
        cost = measure(APP, large.root, large.root, "group")
        cases = len(read_table(large.group / "cases.tsv"))
        methods = read_table(large.group / "metrics.tsv").method.nunique()
        size_mb = (large.group / "report.html").stat().st_size / 1e6
        print(f"{cases} cases, {methods} methods: {cost}; the report is {size_mb:.1f} MB")
    return int(size_mb >= _LARGEST_REPORT_MB)


if __name__ == "__main__":
    sys.exit(main())
