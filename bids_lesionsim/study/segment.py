"""The tasks that apply each method to each case."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from bids_lesionsim import store
from bids_lesionsim.anatomy.structures import only_structures
from bids_lesionsim.derivatives.description import own_uri, write_described
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.errors import LesionSimError, ToolFailedError, ToolTimeoutError
from bids_lesionsim.imaging.io import read_image, read_mask
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import sidecar, with_sidecars
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas, Host
from bids_lesionsim.segmenters import remedies
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.protocol import Segmenter
from bids_lesionsim.study.plan import applied
from bids_lesionsim.study.task_names import case_task, fill_task, segment_task
from bids_lesionsim.workflow.provenance import Provenance, method_section
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`segmenters` and their `versions` are by segmenter name."""

    out: OutputFolder
    segmenters: Mapping[str, Segmenter]
    versions: Mapping[str, Mapping[str, str]]
    atlases: Sequence[Atlas]
    seed: int
    threads: int

    def tasks(
        self, hosts: Sequence[Host], cases: Sequence[Case], methods: Sequence[Method]
    ) -> list[Task]:
        tasks = [
            task
            for host in hosts
            for job in [_HostJob(self, host.name, *self._atlases_for(host))]
            for case in cases
            for method in methods
            for task in job.tasks(case, applied(method, case))
        ]
        return list({task.name: task for task in tasks}.values())

    @cached_property
    def _atlas_provenance(self) -> Provenance:
        return digests.of_atlases(self.atlases)

    def _atlases_for(self, host: Host) -> tuple[list[Atlas], Provenance]:
        others = atlases_of_others(host, self.atlases)
        left_out = {atlas.name: "left out" for atlas in self.atlases if atlas not in others}
        return others, {**self._atlas_provenance, f"atlases of {host.name}": left_out}

    def segmenter_provenance(self, name: str) -> Provenance:
        # Only the built-in segmenter is known to give the same result on any number of threads.
        threads = (
            {} if isinstance(self.segmenters[name], Fusion) else {"threads": f"{self.threads}"}
        )
        return {method_section(name): {**self.versions[name], **threads}}


@dataclass(frozen=True, eq=False)
class _HostJob:
    study: Segmentation
    host: str
    atlases: Sequence[Atlas]
    atlas_provenance: Provenance

    def tasks(self, case: Case, method: Method) -> Iterator[Task]:
        out, host, label = self.study.out, self.host, case.label
        segmenter = self.study.segmenters[method.segmenter]
        need = case_task(host, label)
        depends_on = dict(self.study.segmenter_provenance(method.segmenter))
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
            provenance={**depends_on, **(self.atlas_provenance if segmenter.uses_atlases else {})},
        )

    def _remedy_provenance(self, method: Method) -> Provenance:
        versions = {"algorithm": str(remedies.ALGORITHM), "seed": str(self.study.seed)}
        if method.remedy == "fill":
            return {"remedy fill": versions | Fusion().versions(), **self.atlas_provenance}
        return {f"remedy {method.remedy}": versions}

    def _masks(self, case: str, method: Method) -> tuple[Mask, Mask]:
        """The true lesions, and the mask that the remedy is given."""
        lesions = read_mask(self.study.out.lesion_mask(self.host, case))
        seed = store.derive_seed(self.study.seed, self.host, case)
        return lesions, remedies.given_mask(method, lesions, seed)

    def _fill(self, case: str, method: Method, workspace: Workspace) -> Outcome:
        out, remedy = self.study.out, str(method.remedy)
        source = out.image(self.host, case)
        t1w, (lesions, given) = read_image(source), self._masks(case, method)

        def work() -> Outcome:
            # The classic fill is the baseline that every fill is scored against.
            fills = {
                name: remedies.fill(name, t1w, given, self.atlases, workspace)
                for name in {remedy, "wmfill"}
            }
            description = {
                "SkullStripped": store.read_json(sidecar(source))["SkullStripped"],
                "Sources": [own_uri(out, source), own_uri(out, out.lesion_mask(self.host, case))],
                "Remedy": method.variant,
            }
            path = out.filled_image(self.host, case, method.variant)
            write_described(path, fills[remedy], description)
            healthy = read_image(out.image(self.host, HEALTHY.label))
            suffix = method.variant.removeprefix(remedy)
            return Outcome(
                facts={
                    name + suffix: remedies.fill_error_pct(filled, healthy, lesions)
                    for name, filled in sorted(fills.items())
                }
            )

        return _counted(work, workspace)

    def _segment(self, case: str, method: Method, workspace: Workspace) -> Outcome:
        out, segmenter = self.study.out, self.study.segmenters[method.segmenter]
        source = (
            out.filled_image(self.host, case, method.variant)
            if method.fills
            else out.image(self.host, case)
        )
        t1w = read_image(source)
        atlases = self.atlases if segmenter.uses_atlases else ()
        segment: Callable[[], Labels] = partial(segmenter.segment, t1w, atlases, workspace)
        if method.remedy == "mask":
            given = self._masks(case, method)[1]
            segment = partial(Fusion().segment_around, t1w, given, atlases, workspace)

        def work() -> Outcome:
            labels = segment()
            if not (isinstance(labels, Labels) and labels.grid.matches(t1w.grid)):
                raise ToolFailedError(f"{segmenter.name} gave no labels on the image's grid.")
            description = {
                "Sources": [own_uri(out, source)],
                "Method": method.name,
                "Versions": self.study.versions[method.segmenter],
                "Threads": None if isinstance(segmenter, Fusion) else workspace.threads,
                "Atlases": [atlas.name for atlas in atlases] or None,
            }
            structures = only_structures(Labels(labels.data, t1w.grid))
            write_described(out.segmentation(self.host, case, method.name), structures, description)
            return Outcome()

        return _counted(work, workspace)


def _counted(work: Callable[[], Outcome], workspace: Workspace) -> Outcome:
    """A method's own error is a result. Trouble with the machine or an input is not."""
    try:
        return work()
    except ToolFailedError as error:
        return Outcome("timeout" if isinstance(error, ToolTimeoutError) else "failed", str(error))
    except (LesionSimError, OSError, MemoryError):
        raise
    except Exception as error:
        return Outcome("failed", workspace.log_error(error))
