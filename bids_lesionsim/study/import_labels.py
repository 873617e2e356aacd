"""The tasks that take in segmentations made elsewhere."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import only_structures
from bids_lesionsim.derivatives.description import own_uri, write_described
from bids_lesionsim.derivatives.imported import Imported, read_imported
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.imaging.header import read_header
from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import with_sidecars
from bids_lesionsim.model.cases import Case
from bids_lesionsim.model.scans import Host
from bids_lesionsim.study.task_names import case_task, segment_task
from bids_lesionsim.workflow.provenance import method_section
from bids_lesionsim.workflow.tasks import Outcome, Task
from bids_lesionsim.workflow.workspace import Workspace


def import_tasks(
    out: OutputFolder,
    imports: Mapping[str, Path | str],
    hosts: Sequence[Host],
    cases: Sequence[Case],
) -> list[Task]:
    return [
        _task(out, name, imported, host.name, case.label)
        for name, imported in {n: read_imported(Path(f)) for n, f in imports.items()}.items()
        for host in hosts
        for case in cases
    ]


def _task(out: OutputFolder, name: str, imported: Imported, host: str, case: str) -> Task:
    image, output = out.image(host, case), out.segmentation(host, case, name)
    file = imported.find(image)
    return Task(
        name=segment_task(host, case, name),
        work=partial(_take_in, out, name, imported, image, output),
        outputs=with_sidecars(output),
        needs=(case_task(host, case),),
        provenance={method_section(name): {"origin": "imported"}},
        # Nothing is lost by taking a changed file in again.
        algorithm=store.fingerprint(digests.of_labels(name, file)) if file else "",
    )


def _take_in(
    out: OutputFolder, name: str, imported: Imported, image: Path, output: Path, _: Workspace
) -> Outcome:
    file = imported.find(image)
    if file is None:
        return Outcome("missing", imported.why_absent(image))
    structures = only_structures(read_structures(file, read_header(image).grid))
    description = {"Sources": [own_uri(out, image)], "Method": name, "Imported": file.path.name}
    write_described(output, structures, description)
    return Outcome()
