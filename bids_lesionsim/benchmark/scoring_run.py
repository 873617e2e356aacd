"""Runs the benchmark: its inputs, the ordinary study, the timing, and then the scores."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from bids_lesionsim import store
from bids_lesionsim.benchmark import fixed_study, sourcedata
from bids_lesionsim.benchmark.cpu_time import cpu_seconds, time_methods
from bids_lesionsim.benchmark.score_table import (
    finished_part,
    ranked,
    reference_scores,
    score_table,
)
from bids_lesionsim.derivatives.description import check_unclaimed
from bids_lesionsim.derivatives.layout import OutputFolder, check_output_folder
from bids_lesionsim.errors import IncompleteRunError, OutputError
from bids_lesionsim.report.score_page import write_score_page
from bids_lesionsim.segmenters.registry import SegmenterOptions
from bids_lesionsim.study.gather import read_results
from bids_lesionsim.study.group import run_group
from bids_lesionsim.study.participant import run_participant
from bids_lesionsim.tsv import frame_rows
from bids_lesionsim.workflow.resources import Resources, user_folder
from bids_lesionsim.workflow.shared_tables import rewrite_table

log = logging.getLogger(__name__)


def run_benchmark(
    data_dir: Path | str,
    output_dir: Path | str,
    *,
    methods: Sequence[str] | None = None,
    segmenter_options: SegmenterOptions | None = None,
    imports: Mapping[str, Path | str] | None = None,
    nprocs: int | None = None,
    omp_nthreads: int = 1,
    work_dir: Path | str | None = None,
    time_limit_s: float | None = None,
    overwrite: bool = False,
    retry_failed: bool = False,
) -> pd.DataFrame:
    """Score methods on the benchmark's 24 images, and set them beside the reference scores.

    Parameters
    ----------
    data_dir : path
        A folder that ``lesionsim fetch`` has filled.
    output_dir : path
        A new folder, or one that earlier runs of this benchmark have filled. It gets ``score.tsv``
        and ``score.html``.
    methods : sequence of str, optional
        Segmenters, each alone or with a remedy; empty makes only the images. Those of
        `segmenter_options` and `imports` run too. With none of the three, ``fusion``.
    segmenter_options : SegmenterOptions, optional
        FreeSurfer's licence, and segmenters of your own.
    imports : mapping of str to path, optional
        By method name, derivatives folders of segmentations that were made elsewhere.
    nprocs : int, optional
        Cores to use. By default, all that this job may.
    omp_nthreads : int
        Cores for each image.
    work_dir : path, optional
        For scratch files and the prepared atlases. By default, the user's cache folder.
    time_limit_s : float, optional
        An outside tool that takes longer on one image has failed.
    overwrite : bool
        Redo the results whose tools have changed, where that is else refused.
    retry_failed : bool
        Give failed segmentations another try.

    Returns
    -------
    pandas.DataFrame
        As ``score.tsv``: a row for each method that has finished in this folder, the best first.

    Raises
    ------
    LesionSimError
        If an input is not the published file. Also, once the other methods are scored, if one is
        unfinished or failed on every image.

    Examples
    --------
    >>> scores = run_benchmark("data", "bench", methods=["fusion"])  # doctest: +SKIP
    >>> float(scores.set_index("method").failure_pct["fusion"])  # doctest: +SKIP
    0.0
    """
    data, out = Path(data_dir), OutputFolder(Path(output_dir).resolve())
    options, imports = segmenter_options or SegmenterOptions(), imports or {}
    if methods is None:
        methods = () if options.definitions or imports else ("fusion",)
    studies = fixed_study.studies(out.sourcedata, methods, options, imports)
    resources = Resources.of(work_dir or user_folder(), nprocs, omp_nthreads, time_limit_s)
    check_output_folder(out.root, [data / each.folder for each in sourcedata.collections()])
    sourcedata.check_inputs(data)
    _claim(out)
    with store.locked(out.lock("sourcedata")):
        sourcedata.copy_inputs(data, out.sourcedata)

    unfinished = []
    for study in studies:
        try:
            run_participant(
                study,
                out.root,
                nprocs=nprocs,
                omp_nthreads=omp_nthreads,
                work_dir=resources.work_dir,
                time_limit_s=time_limit_s,
                overwrite=overwrite,
                retry_failed=retry_failed,
            )
        except IncompleteRunError as error:
            unfinished.append(str(error))
    time_methods(studies[0], out, resources)
    scores = _write_scores(out, resources)
    if unfinished:
        raise IncompleteRunError("\n".join(unfinished))
    return scores


def _claim(out: OutputFolder) -> None:
    marker, version = out.benchmark_version, fixed_study.VERSION
    if marker.exists():
        if (found := marker.read_text().strip()) != version:
            raise OutputError(
                f"{out.root} holds the benchmark {found}, whose scores do not compare with those "
                f"of {version}. Give a new output folder."
            )
    elif out.is_claimed:
        raise OutputError(f"{out.root} holds other results. Give the benchmark a new folder.")
    else:
        check_unclaimed(out, also=("sourcedata", "score.*"))
        store.write_text(marker, version)


def _write_scores(out: OutputFolder, resources: Resources) -> pd.DataFrame:
    nprocs, work_dir = resources.nprocs, resources.work_dir
    everything = read_results(out.root, allow_incomplete=True, nprocs=nprocs, work_dir=work_dir)
    results = finished_part(everything)
    methods = list(results.metrics["method"].unique())
    for method in sorted({*everything.provenance.method_versions} - {*methods}):
        log.warning("warning: %s has no score, as it has not finished every image.", method)
    references = reference_scores()
    own = score_table(results, cpu_seconds(out, methods)) if methods else references[:0]
    table = ranked(own, references)
    report = (
        run_group(out.root, allow_incomplete=True, nprocs=nprocs, work_dir=work_dir)
        if methods
        else None
    )
    scores = table[table["own"]].drop(columns="own").reset_index(drop=True)
    with store.locked(out.lock("score-table")):
        rewrite_table(out, out.score_table, frame_rows(scores), list(scores.columns))
        write_score_page(out.score_page, fixed_study.VERSION, table, report)
    return scores
