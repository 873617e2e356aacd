"""The tasks that make a study's cases: what each writes, needs and depends on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bids_lesionsim.inputs import digests
from bids_lesionsim.inputs.filenames import with_sidecars
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.scans import Donor, Host, Scan
from bids_lesionsim.study import sections
from bids_lesionsim.study.atrophy_tasks import AtrophyControl
from bids_lesionsim.study.case_maker import CaseMaker
from bids_lesionsim.study.task_names import (
    brain_task,
    case_task,
    dictionary_task,
    labels_task,
    preparation_task,
)
from bids_lesionsim.workflow.provenance import Provenance
from bids_lesionsim.workflow.tasks import Task


@dataclass(frozen=True, eq=False)
class Simulation:
    """`sham_sources` gives each host a scan of another person, where the dataset has one."""

    maker: CaseMaker
    common_provenance: Provenance
    donors: Mapping[str, Donor]
    sham_sources: Mapping[str, Host]
    extraction: Mapping[Scan, Provenance]

    def tasks(self, hosts: Sequence[Host], cases: Sequence[Case]) -> list[Task]:
        tasks = [self._dictionary(donor) for donor in self.donors.values()]
        for host in hosts:
            tasks.extend(self._healthy(host))
            if source := self.sham_sources.get(host.name):
                tasks.append(self._preparation(source))
            for case in cases:
                if case.is_deformed:
                    tasks += AtrophyControl(self.maker, host, self._host_provenance(host)).tasks(
                        case
                    )
                elif case != HEALTHY:
                    tasks.append(self._case(host, case))
        return list({task.name: task for task in tasks}.values())

    def _dictionary(self, donor: Donor) -> Task:
        return Task(
            name=dictionary_task(donor.label),
            work=partial(self.maker.dictionary, donor),
            outputs=(self.maker.out.donor_folder(donor.label),),
            provenance={
                **self.common_provenance,
                **digests.of_patient(donor),
                **self.extraction.get(donor, {}),
            },
        )

    def _preparation(self, scan: Host) -> Task:
        return Task(
            name=preparation_task(scan.name),
            work=partial(self.maker.preparation, scan),
            outputs=(self.maker.out.host_folder(scan.name),),
            provenance={**self._host_provenance(scan), **self.extraction.get(scan, {})},
        )

    def _host_provenance(self, scan: Host) -> dict[str, Mapping[str, str]]:
        return {**self.common_provenance, **digests.of_t1w(scan), **digests.of_companions(scan)}

    def _healthy(self, host: Host) -> Iterator[Task]:
        out, name = self.maker.out, host.name
        # This depends on no setting, so that new settings keep the healthy segmentations.
        yield Task(
            name=case_task(name, HEALTHY.label),
            work=partial(self.maker.healthy, host),
            outputs=with_sidecars(out.image(name, HEALTHY.label)),
            provenance=digests.of_t1w(host),
        )
        if host.labels:
            yield Task(
                name=labels_task(name, HEALTHY),
                work=partial(self.maker.labels, host, host.labels),
                outputs=with_sidecars(out.manual_labels(name)),
                provenance={
                    **digests.of_t1w(host),
                    **digests.of_labels(name, host.labels),
                    **sections.of_kept_labels(self.maker.structures),
                },
            )
        yield self._preparation(host)
        contrasts = (out.image(name, HEALTHY.label, suffix) for suffix in host.contrasts)
        yield Task(
            name=brain_task(name),
            work=partial(self.maker.brain, host),
            outputs=with_sidecars(out.brain_mask(name), *contrasts),
            needs=(preparation_task(host.name),),
            provenance=self._host_provenance(host),
        )

    def _case(self, host: Host, case: Case) -> Task:
        out, name, label = self.maker.out, host.name, case.label
        outputs = with_sidecars(*(out.image(name, label, s) for s in ("T1w", *host.contrasts)))
        needs, depends_on = [preparation_task(host.name)], self._host_provenance(host)
        if case.donor is None:
            work = partial(self.maker.noise, host, case)
        elif case.kind == "lesion":
            donor = self.donors[case.donor]
            work = partial(self.maker.lesions, host, case, donor)
            needs.append(dictionary_task(donor.label))
            depends_on |= digests.of_patient(donor)
        else:
            source = self.sham_sources.get(name)
            work = partial(self.maker.sham, host, case, source)
            needs.append(case_task(name, Case("lesion", case.donor).label))
            if source:
                needs.append(preparation_task(source.name))
                depends_on |= self._host_provenance(source)
                depends_on[sections.sham_section(name)] = {"scan": source.name}
        if case.has_mask:
            outputs += with_sidecars(out.lesion_mask(name, label), out.drawn_mask(name, label))
            outputs += with_sidecars(out.blend_weights(name, label))
            outputs += (out.lesion_table(name, label),)
        return Task(
            name=case_task(name, label),
            work=work,
            outputs=outputs,
            needs=tuple(needs),
            provenance=depends_on,
        )
