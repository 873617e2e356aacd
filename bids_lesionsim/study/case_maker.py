"""Makes a study's cases and writes their files."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bids_lesionsim import store
from bids_lesionsim.anatomy.brain import is_stripped
from bids_lesionsim.anatomy.schemes import read_all_labels
from bids_lesionsim.anatomy.structures import Structure, only_structures
from bids_lesionsim.derivatives.description import own_uri, source_uri, write_described
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.imaging.zero_level import on_scale_of
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.scans import Donor, Host, LabelFile, Scan
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.controls import add_noise, sham
from bids_lesionsim.simulation.dictionary import build_dictionary, load_dictionary, save_dictionary
from bids_lesionsim.simulation.drawn import describe_mask
from bids_lesionsim.simulation.graft import Graft, Skipped, graft, place_lesions
from bids_lesionsim.simulation.placement import Placement
from bids_lesionsim.simulation.preparation import (
    PreparedScan,
    load_prepared,
    prepare_scan,
    save_prepared,
)
from bids_lesionsim.tsv import write_table
from bids_lesionsim.version import __version__
from bids_lesionsim.workflow.tasks import Outcome
from bids_lesionsim.workflow.workspace import Workspace


@dataclass
class _Pair:
    lock: threading.Lock = field(default_factory=threading.Lock)
    placement: Placement | None = None


@dataclass(frozen=True, eq=False)
class CaseMaker:
    """Each method that takes a workspace is the work of one task. `workers` run at once."""

    out: OutputFolder
    settings: Settings
    versions: Mapping[str, str]
    structures: Sequence[Structure]
    workers: int
    _pairs: OrderedDict[tuple[str, str], _Pair] = field(default_factory=OrderedDict)
    _pairs_lock: threading.Lock = field(default_factory=threading.Lock)
    _mask_descriptions: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def dictionary(self, donor: Donor, workspace: Workspace) -> Outcome:
        dictionary = build_dictionary(donor, self.settings, workspace)
        save_dictionary(dictionary, self.out.donor_folder(donor.label))
        return Outcome(facts=_geometry(read_image(donor.t1w).grid))

    def preparation(self, scan: Scan, workspace: Workspace) -> Outcome:
        save_prepared(prepare_scan(scan, self.settings, workspace), self.out.host_folder(scan.name))
        return Outcome()

    def healthy(self, host: Host, _: Workspace) -> Outcome:
        t1w = read_image(host.t1w)
        self.write_images(host, HEALTHY, {"T1w": t1w}, {})
        return Outcome(facts=_geometry(t1w.grid))

    def labels(self, host: Host, labels: LabelFile, _: Workspace) -> Outcome:
        structures = only_structures(
            read_all_labels(labels, read_header(host.t1w).grid), self.structures
        )
        description = {
            "Description": "The dataset's own labels, with FreeSurfer's values.",
            "Sources": [source_uri(host.dataset, labels.path)],
        }
        write_described(self.out.manual_labels(host.name), structures, description)
        return Outcome()

    def brain(self, host: Host, _: Workspace) -> Outcome:
        """The brain mask, and the healthy case's other contrasts on the T1w's grid."""
        prepared = self.prepared(host)
        description = {"Type": "Brain", "Sources": [source_uri(host.dataset, host.t1w)]}
        write_described(self.out.brain_mask(host.name), prepared.brain, description)
        contrasts = {suffix: image for suffix, image in prepared.images.items() if suffix != "T1w"}
        self.write_images(host, HEALTHY, contrasts, {})
        return Outcome()

    def noise(self, host: Host, case: Case, _: Workspace) -> Outcome:
        seed = store.derive_seed(self.settings.random_seed, host.name, case.label)
        images = add_noise(self.prepared(host), self.settings, seed)
        self.write_images(host, case, images, {"Seed": seed, **self.provenance()})
        return Outcome()

    def lesions(self, host: Host, case: Case, donor: Donor, workspace: Workspace) -> Outcome:
        result = graft(self._placement(host, donor, workspace), self.settings, case.dose_ml)
        if isinstance(result, Skipped):
            write_table(self.out.lesion_table(host.name, case.label), result.table)
            return Outcome("skipped", result.reason)
        return self._write_graft(host, case, result, donor, donor.lesion_mask)

    def sham(self, host: Host, case: Case, source: Host | None, workspace: Workspace) -> Outcome:
        if source is None:
            return Outcome("skipped", "the healthy dataset has no other person to take a sham from")
        label = Case("lesion", case.donor).label
        mask = read_mask(self.out.lesion_mask(host.name, label))
        drawn = read_mask(self.out.drawn_mask(host.name, label))
        scans = self.prepared(host), self.prepared(source)
        result = sham(*scans, mask, drawn, self.settings, workspace)
        return self._write_graft(host, case, result, source)

    def prepared(self, scan: Scan) -> PreparedScan:
        return load_prepared(scan, self.out.host_folder(scan.name))

    def _placement(self, host: Host, donor: Donor, workspace: Workspace) -> Placement:
        """A donor's doses run one after another, so the latest few registrations serve them."""
        with self._pairs_lock:
            pair = self._pairs.setdefault((host.name, donor.label), _Pair())
            if len(self._pairs) > self.workers:
                self._pairs.popitem(last=False)
        with pair.lock:
            if pair.placement is None:
                dictionary = load_dictionary(donor, self.out.donor_folder(donor.label))
                prepared = self.prepared(host)
                pair.placement = place_lesions(prepared, dictionary, self.settings, workspace)
            return pair.placement

    def provenance(self) -> dict[str, Any]:
        versions = {"bids_lesionsim": __version__, **self.versions}
        return {"Settings": asdict(self.settings), "Versions": versions}

    def _write_graft(
        self, host: Host, case: Case, made: Graft, giver: Scan, *more: Path
    ) -> Outcome:
        out, name, label = self.out, host.name, case.label
        load_ml, drawn_ml = made.mask.volume_mm3 / 1000, made.drawn.volume_mm3 / 1000
        taken_from = [source_uri(giver.dataset, path) for path in (giver.t1w, *more)]
        details = {"Sources": taken_from, "LoadMl": load_ml, "DrawnMl": drawn_ml}
        details |= self.provenance()
        if isinstance(giver, Donor):
            if giver.label not in self._mask_descriptions:
                self._mask_descriptions[giver.label] = describe_mask(giver)
            details["LesionMask"] = self._mask_descriptions[giver.label]
        self.write_images(host, case, made.images, details)
        sources = {"Sources": [own_uri(out, out.image(name, label))]}
        write_described(out.lesion_mask(name, label), made.mask, {"Type": "Lesion", **sources})
        write_described(out.drawn_mask(name, label), made.drawn, {"Type": "Lesion", **sources})
        write_described(out.blend_weights(name, label), made.weights, sources)
        write_table(out.lesion_table(name, label), made.table)
        return Outcome(
            facts={"load_ml": load_ml, "drawn_ml": drawn_ml, "n_lesions": made.n_lesions}
        )

    def write_images(
        self, host: Host, case: Case, images: Mapping[str, Image], details: Mapping[str, Any]
    ) -> None:
        if case != HEALTHY:
            images = {**images, "T1w": on_scale_of(read_image(host.t1w), images["T1w"])}
        for suffix, image in images.items():
            source = source_uri(host.dataset, host.contrasts.get(suffix, host.t1w))
            description = {
                "SkullStripped": is_stripped(image),
                "Kind": case.kind,
                "Donor": case.donor,
                "DoseMl": case.dose_ml,
                **details,
                "Sources": [source, *details.get("Sources", ())],
            }
            write_described(self.out.image(host.name, case.label, suffix), image, description)


def _geometry(grid: Grid) -> dict[str, str]:
    return {
        "shape": " x ".join(map(str, grid.shape)),
        "voxel_mm": " x ".join(f"{size:.3g}" for size in grid.spacing_mm),
    }
