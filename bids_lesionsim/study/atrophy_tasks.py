"""The tasks of the atrophy control: its region, its two cases, and their manual labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bids_lesionsim.derivatives.description import own_uri, write_described
from bids_lesionsim.imaging.io import read_labels, read_mask
from bids_lesionsim.inputs.filenames import with_sidecars
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.scans import Host
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.simulation import atrophy
from bids_lesionsim.study.case_maker import CaseMaker
from bids_lesionsim.study.sections import ATROPHY_SECTION
from bids_lesionsim.study.task_names import case_task, labels_task, preparation_task
from bids_lesionsim.workflow.provenance import Provenance
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


@dataclass(frozen=True, eq=False)
class AtrophyControl:
    maker: CaseMaker
    host: Host
    host_provenance: Provenance

    def tasks(self, case: Case) -> Iterator[Task]:
        out, name = self.maker.out, self.host.name
        provenance = {
            **self.host_provenance,
            ATROPHY_SECTION: {"algorithm": f"{atrophy.ALGORITHM}"},
        }
        region = f"atrophy/{name}"
        yield Task(
            name=region,
            work=self._region,
            outputs=with_sidecars(out.atrophy_region(name), out.true_change(name)),
            needs=(preparation_task(name),),
            provenance=provenance,
        )
        images = (out.image(name, case.label, suffix) for suffix in ("T1w", *self.host.contrasts))
        yield Task(
            name=case_task(name, case.label),
            work=partial(self._images, case),
            outputs=with_sidecars(*images),
            needs=(region, preparation_task(name)),
            provenance=provenance,
        )
        if self.host.labels:
            yield Task(
                name=labels_task(name, case),
                work=partial(self._labels, case),
                outputs=with_sidecars(out.manual_labels(name, case)),
                needs=(region, labels_task(name, HEALTHY)),
            )

    def _region(self, _: Workspace) -> Outcome:
        out, name = self.maker.out, self.host.name
        region = atrophy.shrinking_region(self.maker.prepared(self.host).registration_input)
        write_described(out.atrophy_region(name), region, {"Type": "ROI"})
        description = {"Description": "Change of volume from the resampled case.", "Units": "%"}
        write_described(out.true_change(name), atrophy.true_change_pct(region), description)
        return Outcome()

    def _deformation(self, case: Case) -> Warp:
        return atrophy.deformation(read_mask(self.maker.out.atrophy_region(self.host.name)), case)

    def _images(self, case: Case, _: Workspace) -> Outcome:
        warp, images = self._deformation(case), self.maker.prepared(self.host).images
        moved = {suffix: atrophy.deformed_image(image, warp) for suffix, image in images.items()}
        self.maker.write_images(self.host, case, moved, self.maker.provenance())
        return Outcome()

    def _labels(self, case: Case, _: Workspace) -> Outcome:
        out, source = self.maker.out, self.maker.out.manual_labels(self.host.name, HEALTHY)
        labels = atrophy.deformed_labels(read_labels(source), self._deformation(case))
        description = {
            "Description": "The dataset's own labels, deformed as the image is.",
            "Sources": [own_uri(out, source)],
        }
        write_described(out.manual_labels(self.host.name, case), labels, description)
        return Outcome()
