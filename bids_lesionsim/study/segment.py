"""The tasks that apply each method to each case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy.scan_quality import ScanQuality
from bids_lesionsim.derivatives.description import own_uri, write_described
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import sidecar, with_sidecars
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Host
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.apply import apply_fill, apply_method
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.protocol import depends_on_threads, sidecar_of
from bids_lesionsim.study import sections
from bids_lesionsim.study.cohort import Cohort
from bids_lesionsim.study.outcomes import save_result
from bids_lesionsim.study.plan import applied
from bids_lesionsim.study.task_names import case_task, fill_task, segment_task
from bids_lesionsim.workflow.provenance import Provenance, method_section
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


def mask_for_remedy(out: OutputFolder, host: str, case: str, method: Method, seed: int) -> Mask:
    """`seed` is the study's."""
    mask = read_mask(_mask_file(out, host, case, method))
    return remedies.given_mask(method, mask, store.derive_seed(seed, host, case))


def _mask_file(out: OutputFolder, host: str, case: str, method: Method) -> Path:
    return (out.lesion_mask if method.exact else out.drawn_mask)(host, case)


@dataclass(frozen=True, eq=False)
class SegmentStage:
    out: OutputFolder
    cohort: Cohort
    seed: int
    threads: int

    def tasks(self) -> list[Task]:
        cohort = self.cohort
        wanted = {m.segmenter: set(cohort.cases_of(m.segmenter)) for m in cohort.methods}
        tasks = [
            task
            for host in cohort.hosts
            for job in [
                _HostJob(self, host.name, cohort.quality[host.t1w], *self._atlases_for(host))
            ]
            for case in cohort.cases
            for method in cohort.methods
            if case in wanted[method.segmenter]
            for task in job.tasks(case, applied(method, case))
        ]
        return list({task.name: task for task in tasks}.values())

    @cached_property
    def _atlas_provenance(self) -> Provenance:
        return digests.of_atlases(self.cohort.atlases)

    def _atlases_for(self, host: Host) -> tuple[list[Atlas], Provenance]:
        others = atlases_of_others(host, self.cohort.atlases)
        left_out = {atlas.name: "left out" for atlas in self.cohort.atlases if atlas not in others}
        return others, {**self._atlas_provenance, f"atlases of {host.name}": left_out}

    def segmenter_versions(self, name: str) -> Mapping[str, str]:
        matters = depends_on_threads(self.cohort.segmenters[name])
        return {**self.cohort.versions[name], **({"threads": f"{self.threads}"} if matters else {})}


@dataclass(frozen=True, eq=False)
class _HostJob:
    """A host's cases share its geometry, so its `quality` judges the results on all of them."""

    stage: SegmentStage
    host: str
    quality: ScanQuality
    atlases: Sequence[Atlas]
    atlas_provenance: Provenance

    def tasks(self, case: Case, method: Method) -> Iterator[Task]:
        out, host, label, name = self.stage.out, self.host, case.label, method.segmenter
        need = case_task(host, label)
        depends_on = {method_section(name): self.stage.segmenter_versions(name)}
        depends_on |= sections.of_kept_labels(self.stage.cohort.structures)
        if self.stage.cohort.segmenters[name].uses_atlases:
            depends_on |= self.atlas_provenance
        if method.remedy == "mask":
            depends_on |= self._remedy_provenance(method)
        elif method.remedy:
            yield Task(
                name=fill_task(host, label, method.variant),
                work=partial(self._fill, label, method),
                outputs=with_sidecars(out.filled_image(host, label, method.variant)),
                needs=(need, case_task(host, HEALTHY.label)),
                provenance=self._remedy_provenance(method),
            )
            need = fill_task(host, label, method.variant)
        yield Task(
            name=segment_task(host, label, method.name),
            work=partial(self._segment, label, method),
            outputs=with_sidecars(out.segmentation(host, label, method.name)),
            needs=(need,),
            provenance=depends_on,
        )

    def _remedy_provenance(self, method: Method) -> Provenance:
        versions = remedies.versions(str(method.remedy)) | {"seed": str(self.stage.seed)}
        atlases = self.atlas_provenance if method.remedy == "fill" else {}
        return {f"remedy {method.remedy}": versions, **atlases}

    def _given_mask(self, case: str, method: Method) -> Mask:
        return mask_for_remedy(self.stage.out, self.host, case, method, self.stage.seed)

    def _fill(self, case: str, method: Method, workspace: Workspace) -> Outcome:
        out, remedy = self.stage.out, str(method.remedy)
        source = out.image(self.host, case)
        t1w, given = read_image(source), self._given_mask(case, method)
        # The classic fill is the baseline that every fill is scored against.
        fills = {
            name: apply_fill(name, t1w, given, self.atlases, workspace, self.quality)
            for name in sorted({remedy, "wmfill"})
        }
        if fills[remedy].failure:
            return Outcome(fills[remedy].status, fills[remedy].failure)
        description = {
            "SkullStripped": store.read_json(sidecar(source))["SkullStripped"],
            "Sources": [
                own_uri(out, source),
                own_uri(out, _mask_file(out, self.host, case, method)),
            ],
            "Remedy": method.variant,
            "Versions": remedies.versions(remedy),
        }
        path = out.filled_image(self.host, case, method.variant)
        write_described(path, fills[remedy].require(), description)
        healthy = read_image(out.image(self.host, HEALTHY.label))
        lesions = read_mask(out.lesion_mask(self.host, case))
        suffix = method.variant.removeprefix(remedy)
        return Outcome(
            facts={
                name + suffix: remedies.fill_error_pct(filled.made, healthy, lesions)
                for name, filled in fills.items()
                if filled.made
            }
        )

    def _segment(self, case: str, method: Method, workspace: Workspace) -> Outcome:
        out, segmenter = self.stage.out, self.stage.cohort.segmenters[method.segmenter]
        # A fill is a task of its own, since every segmenter shares it.
        source = (
            out.filled_image(self.host, case, method.variant)
            if method.fills
            else out.image(self.host, case)
        )
        result = apply_method(
            method,
            segmenter,
            read_image(source),
            self.atlases,
            workspace,
            lesions=self._given_mask(case, method) if method.remedy == "mask" else None,
            quality=self.quality,
            structures=self.stage.cohort.structures,
        )
        description = {
            "Sources": [own_uri(out, source)],
            "Method": method.name,
            "Versions": self.stage.cohort.versions[method.segmenter],
            **sidecar_of(segmenter),
            "Threads": workspace.threads if depends_on_threads(segmenter) else None,
            "Atlases": [atlas.name for atlas in self.atlases] if segmenter.uses_atlases else None,
        }
        return save_result(result, out.segmentation(self.host, case, method.name), description)
