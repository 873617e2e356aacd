"""A small whole study of synthetic people, with no download."""

from pathlib import Path

from bids_lesionsim.open_data.demo_datasets import make_demo_datasets
from bids_lesionsim.study.design import Study
from bids_lesionsim.study.group import run_group
from bids_lesionsim.study.participant import run_participant


def run_demo(folder: Path | str, *, nprocs: int | None = None) -> Path:
    """Run a small whole study of synthetic people, with no download.

    Parameters
    ----------
    folder : path
        Gets the datasets in ``data`` and the study in ``study``.
    nprocs : int, optional
        Cores to use. By default, all that this job may.

    Returns
    -------
    pathlib.Path
        The report.

    Examples
    --------
    >>> run_demo("demo").name
    'report.html'
    """
    datasets = make_demo_datasets(Path(folder) / "data")
    out = Path(folder) / "study"
    study = Study(datasets.healthy, [datasets.ms], datasets.atlases, loads_ml=())
    run_participant(study, out, nprocs=nprocs)
    return run_group(out, nprocs=nprocs)
