"""The tasks that take in segmentations made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy import label_check
from bids_lesionsim.anatomy.scan_quality import ScanQuality
from bids_lesionsim.anatomy.schemes import read_all_labels
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.derivatives.description import own_uri
from bids_lesionsim.derivatives.imported import Imported, read_imported
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import with_sidecars
from bids_lesionsim.segmenters.apply import check_result
from bids_lesionsim.study import sections
from bids_lesionsim.study.cohort import Cohort
from bids_lesionsim.study.outcomes import save_result
from bids_lesionsim.study.task_names import case_task, segment_task
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


def import_tasks(
    out: OutputFolder, imports: Mapping[str, Path | str], cohort: Cohort
) -> list[Task]:
    return [
        _Import(
            out, name, imported, host.name, case.label, cohort.quality[host.t1w], cohort.structures
        ).task()
        for name, imported in {n: read_imported(Path(f)) for n, f in imports.items()}.items()
        for host in cohort.hosts
        for case in cohort.cases_of(name)
    ]


@dataclass(frozen=True)
class _Import:
    out: OutputFolder
    name: str
    imported: Imported
    host: str
    case: str
    quality: ScanQuality
    structures: Sequence[Structure]

    def task(self) -> Task:
        file = self.imported.find(self.out.image(self.host, self.case))
        content = [label_check.ALGORITHM, digests.of_labels(self.name, file) if file else None]
        return Task(
            name=segment_task(self.host, self.case, self.name),
            work=self._take_in,
            outputs=with_sidecars(self.out.segmentation(self.host, self.case, self.name)),
            needs=(case_task(self.host, self.case),),
            provenance={
                method_section(self.name): {"origin": "imported"},
                **sections.of_kept_labels(self.structures),
            },
            # Nothing is lost by taking a changed file in again.
            algorithm=store.fingerprint(content),
        )

    def _take_in(self, _: Workspace) -> Outcome:
        out, image = self.out, self.out.image(self.host, self.case)
        if (file := self.imported.find(image)) is None:
            return Outcome("missing", self.imported.why_absent(image))
        t1w = read_image(image)
        result = check_result(read_all_labels(file, t1w.grid), t1w, self.quality, self.structures)
        if result.failure:
            return Outcome("failed", f"{file.path.name}: {result.failure}")
        description = {
            "Sources": [own_uri(out, image)],
            "Method": self.name,
            "Imported": file.path.name,
        }
        return save_result(result, out.segmentation(self.host, self.case, self.name), description)
