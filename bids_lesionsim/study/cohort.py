"""Finds and checks everything that a study needs, before any of it is worked on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy import fsl
from bids_lesionsim.anatomy.scan_quality import ScanQuality
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.derivatives.description import is_synthetic
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import Problems
from bids_lesionsim.inputs.assessment import assess_scans, check_atlases
from bids_lesionsim.inputs.dataset import open_dataset
from bids_lesionsim.inputs.reading import host_reader, read_donors, read_hosts
from bids_lesionsim.inputs.structure_table import chosen_structures
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.cases import Case
from bids_lesionsim.model.scans import Atlas, Dataset, Donor, Host, Scan
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.open_data.fetch import find_atlases
from bids_lesionsim.segmenters.methods import Method, needs_atlases, parse_method
from bids_lesionsim.segmenters.protocol import Segmenter
from bids_lesionsim.segmenters.registry import check_remedy, ready_segmenter
from bids_lesionsim.simulation import toolbox
from bids_lesionsim.study import sections
from bids_lesionsim.study.design import DOSED_BY_DEFAULT, Study, check_distinct
from bids_lesionsim.study.plan import Plan, Source, read_plans
from bids_lesionsim.workflow.ledger import Ledger
from bids_lesionsim.workflow.provenance import Provenance
from bids_lesionsim.workflow.resources import Resources


@dataclass(frozen=True, eq=False)
class Cohort:
    """`segmenters` and their `versions` are by name, `sham_sources` by host, `quality` by file.

    `extraction` has the provenance of each scan's brain extraction, where that is BET's.
    With `has_default_doses`, the doses among `cases` are for `fusion` alone.
    """

    hosts: Sequence[Host]
    donors: Sequence[Donor]
    atlases: Sequence[Atlas]
    sham_sources: Mapping[str, Host]
    cases: Sequence[Case]
    methods: Sequence[Method]
    segmenters: Mapping[str, Segmenter]
    versions: Mapping[str, Mapping[str, str]]
    simulation_versions: Mapping[str, str]
    extraction: Mapping[Scan, Provenance]
    quality: Mapping[Path, ScanQuality]
    structures: Sequence[Structure]
    has_default_doses: bool

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(s.dataset for s in (*self.hosts, *self.donors, *self.atlases)))

    def cases_of(self, segmenter: str) -> tuple[Case, ...]:
        takes_doses = not self.has_default_doses or segmenter == DOSED_BY_DEFAULT
        return tuple(case for case in self.cases if takes_doses or case.dose_ml is None)

    def plans(self, imported: Sequence[str]) -> list[Plan]:
        """One for each set of methods that have the same cases."""

        def source(scan: Scan, has_labels: bool = False) -> Source:
            return Source(scan.dataset.name, scan.person, dict(scan.traits), has_labels)

        methods: dict[tuple[Case, ...], list[str]] = {}
        for name in (*(method.name for method in self.methods), *imported):
            methods.setdefault(self.cases_of(parse_method(name).segmenter), []).append(name)
        return [
            Plan(
                hosts={host.name: source(host, host.labels is not None) for host in self.hosts},
                donors={donor.label: source(donor) for donor in self.donors},
                cases=cases,
                methods=names,
                datasets=[dataset.name for dataset in self.datasets],
                synthetic=is_synthetic(self.hosts[0].dataset),
            )
            for cases, names in (methods or {tuple(self.cases): []}).items()
        ]


def assemble(
    study: Study, ledger: Ledger[OutputFolder], resources: Resources, *, dry_run: bool
) -> Cohort:
    """Raises one error that lists every problem. `ledger` is the output folder's."""
    problems = Problems()
    hosts: list[Host] = []
    donors: list[Donor] = []
    atlases: list[Atlas] = []
    sources: dict[str, Host] = {}
    segmenters, versions, simulation_versions = {}, {}, {}
    with problems.collect():
        hosts = read_hosts(Path(study.healthy_dir).absolute(), study.selection)
    with problems.collect():
        donors = read_donors(study.ms_dirs, study.selection) if study.ms_dirs else []
    with problems.collect():
        simulation_versions = toolbox.versions(study.settings)
    with problems.collect():
        structures = chosen_structures(study.structures)
    methods = study.parsed_methods()
    for name in dict.fromkeys(method.segmenter for method in methods):
        with problems.collect():
            segmenters[name], versions[name] = ready_segmenter(name, study.segmenter_options)
    for method in (method for method in methods if method.segmenter in segmenters):
        with problems.collect():
            check_remedy(method, segmenters[method.segmenter])
    with problems.collect():
        if any(
            needs_atlases(m, segmenters[m.segmenter]) for m in methods if m.segmenter in versions
        ):
            atlases = find_atlases(study.atlas_dir, study.selection)
    with problems.collect():
        if hosts and donors and "sham" in study.controls:
            sources = _sham_sources(study, hosts, ledger.provenance)
    cases = study.cases([donor.label for donor in donors])
    with problems.collect():
        earlier = (case for plan in read_plans(ledger.out) for case in plan.cases)
        check_distinct((*earlier, *cases))
    scans, threads = list(dict.fromkeys((*hosts, *sources.values(), *donors))), resources.nprocs
    with problems.collect():
        check_scans(scans, threads)
        bet, extraction = _bet(study.settings, scans, ledger.provenance)
        simulation_versions |= bet
    # A run that is refused leaves no new folder behind.
    keeps_scans, keeps_atlases = (
        not dry_run and f.exists() for f in (resources.work_dir, resources.cache)
    )
    with problems.collect():
        # Not in the cache, which segmenters can read.
        memo = resources.work_dir / "checked"
        quality = assess_scans(scans, threads, memo, remember=keeps_scans)
    with problems.collect():
        check_atlases(atlases, threads, resources.cache, remember=keeps_atlases)
    problems.raise_if_any()
    return Cohort(
        hosts,
        donors,
        atlases,
        sources,
        cases,
        methods,
        segmenters,
        versions,
        simulation_versions,
        extraction,
        quality,
        structures,
        study.has_default_doses(),
    )


def _bet(
    settings: Settings, scans: Iterable[Scan], stored: Provenance
) -> tuple[dict[str, str], dict[Scan, Provenance]]:
    """What BET adds to the provenance of the whole study, and to that of the scans with a skull."""
    heads = [scan for scan in scans if toolbox.needs_bet(scan, settings)]
    installed = fsl.versions("bet") if heads else {}
    recorded = stored.get(sections.SIMULATION_TOOLS, {}).get(sections.BET)
    if recorded and settings.brain_mask == "bet":
        # A folder from release 0.2.0 keeps it there, or all of its records would be outdated.
        return installed or {sections.BET: recorded}, {}
    return {}, {scan: {sections.BET: installed} for scan in heads}


def _sham_sources(study: Study, hosts: Sequence[Host], stored: Provenance) -> dict[str, Host]:
    """Drawn from the whole dataset, so that it does not matter which participants run.

    A host keeps the source that the output folder has recorded, however the dataset grows.
    """
    folder = open_dataset(Path(study.healthy_dir))
    subjects, known = folder.subjects, set(folder.subjects)
    scans_of = cache(host_reader(folder, study.selection))
    by_name = {host.name: host for host in hosts}

    def source(host: Host) -> Host | None:
        recorded = stored.get(sections.sham_section(host.name), {}).get("scan", "")
        start = store.derive_seed(study.settings.random_seed, host.name)
        in_turn = chain(
            known & {recorded.split("_")[0].removeprefix("sub-")},
            (subjects[(start + step) % len(subjects)] for step in range(len(subjects))),
        )
        others = (subject for subject in in_turn if folder.person(subject) != host.person)
        scans = next(filter(None, map(scans_of, others)), [])
        return min(scans, key=lambda scan: scan.name != recorded, default=None)

    # A source that is a host too is then checked once.
    return {host.name: by_name.get(s.name, s) for host in hosts if (s := source(host))}
