"""A segmenter that is one command: it is given an image file, and leaves a label file."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bids_lesionsim import store
from bids_lesionsim.anatomy.exchange import hand_over, take_back
from bids_lesionsim.external import open_job
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.workflow.workspace import Workspace

PLACEHOLDERS = ("input", "folder", "threads", "user")


@dataclass(frozen=True, kw_only=True, eq=False)
class CommandSegmenter:
    """The words of `command` and the values of `environment` hold `{placeholders}`.

    `constants` fills those beyond PLACEHOLDERS. `output` is relative to `{folder}`, where the
    command runs. `installed` gives the tool's versions, or raises MissingInputError.
    `mask_arguments` follow the command when there is a `{lesion_mask}`.
    """

    name: str
    command: Sequence[str]
    output: str
    scheme: Mapping[int, int]
    installed: Callable[[], dict[str, str]]
    environment: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    mask_arguments: Sequence[str] = ()

    uses_atlases = False

    @property
    def takes_lesion_mask(self) -> bool:
        return bool(self.mask_arguments)

    def versions(self) -> dict[str, str]:
        # A digest, since an environment may hold a secret and versions are published.
        rest = [self.output, sorted(self.scheme.items()), dict(self.environment)]
        return {
            **self.installed(),
            f"{self.name} command": shlex.join([*self.command, *self.mask_arguments]),
            f"{self.name} output, labels and environment": store.fingerprint(rest),
        }

    def segment(
        self,
        t1w: Image,
        atlases: Sequence[Atlas],
        workspace: Workspace,
        lesions: Mask | None = None,
    ) -> Labels:
        with open_job(workspace) as job:
            values = {
                "input": hand_over(t1w, job),
                "folder": job.folder,
                "threads": workspace.threads,
                "user": f"{os.getuid()}:{os.getgid()}",
                **self.constants,
            }
            words = list(self.command)
            if lesions:
                values["lesion_mask"] = hand_over(lesions, job, "lesion_mask")
                words += self.mask_arguments
            job.run(
                [word.format_map(values) for word in words],
                {key: text.format_map(values) for key, text in self.environment.items()},
            )
            return take_back(self.output, self.scheme, t1w, job)
