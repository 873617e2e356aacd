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
    """Write a study's tables, figures and report into its ``group`` folder.

    Parameters
    ----------
    output_dir : path
        A folder that the participant level has filled.
    also : paths
        Other output folders, of other hosts, to pool with it.
    group_by : str, optional
        A column of participants.tsv that divides the hosts into databases.
    headline : str, optional
        The structure or sum that the report opens with. By default, both thalami.
    allow_incomplete : bool
        Go on even though planned results are missing.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    work_dir : path, optional
        For scratch files. By default, ``work`` in `output_dir`.

    Returns
    -------
    pathlib.Path
        The report.

    Examples
    --------
    >>> run_group("study", headline="Caudate").name
    'report.html'
    """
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
