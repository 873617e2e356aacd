"""The group level: tables, statistics and the report."""

from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from bids_lesionsim import store
from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.report.group_report import write_report
from bids_lesionsim.study.gather import read_results
from bids_lesionsim.tsv import frame_rows
from bids_lesionsim.workflow.shared_tables import rewrite_table


def run_group(
    output_dir: Path | str,
    *,
    also: Sequence[Path | str] = (),
    group_by: str | None = None,
    headline: str | None = None,
    allow_incomplete: bool = False,
    nprocs: int | None = None,
    work_dir: Path | str | None = None,
) -> Path:
    """Write `group/` in a folder that the participant level has filled; returns the report."""
    results = read_results(
        output_dir,
        also=also,
        group_by=group_by,
        allow_incomplete=allow_incomplete,
        nprocs=nprocs,
        work_dir=work_dir,
    )
    out = OutputFolder(Path(output_dir).resolve())
    with threadpool_limits(1), store.locked(out.lock("group")):
        analysis = analyse(results, headline)
        own = {
            "skipped": results.skipped,
            "failures": results.failures,
            "findings": results.findings,
        }
        tables = {"cases": results.cases, "metrics": results.metrics} | {
            f"tables/{name}": table for name, table in {**own, **analysis.tables}.items()
        }
        for name, table in tables.items():
            rewrite_table(out, out.group / f"{name}.tsv", frame_rows(table), list(table.columns))
        store.write_json(out.group / "summary.json", analysis.summary)
        return write_report(results, analysis, out.group)
