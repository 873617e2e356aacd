"""What is worked out once for each host and donor: its brain, tissues and aligned contrasts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bids_lesionsim.anatomy.tissue import GM, WM
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask, write_volume
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.imaging.zero_level import with_true_zero
from bids_lesionsim.model.scans import Donor, Scan
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.contrasts import align_contrasts
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.simulation import toolbox
from bids_lesionsim.simulation.drawn import drawn_lesions
from bids_lesionsim.workflow.workspace import Workspace

T1W = "T1w"
TISSUE_FILE = "tissue.nii.gz"

_BRAIN_FILE = "brain_mask.nii.gz"
_LESIONS_FILE = "drawn_lesions.nii.gz"


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """On the T1w's grid. `images` are by suffix, with a true zero; `lesions` are as drawn."""

    images: Mapping[str, Image]
    brain: Mask
    tissue: Labels
    lesions: Mask | None = None

    @property
    def grid(self) -> Grid:
        return self.images[T1W].grid

    @property
    def registration_input(self) -> RegistrationInput:
        return RegistrationInput(self.images[T1W], self.brain, self.lesions)

    @cached_property
    def white_matter(self) -> Mask:
        """The white matter that looks normal: none of it was drawn as lesion."""
        white = self.tissue.data == WM
        return Mask(white if self.lesions is None else white & ~self.lesions.data, self.grid)

    @cached_property
    def parenchyma(self) -> Mask:
        """Grey and white matter: the only places that a graft may change."""
        return Mask(self.brain.data & (self.tissue.data >= GM), self.grid)


def prepare_scan(scan: Scan, settings: Settings, workspace: Workspace) -> PreparedScan:
    t1w = with_true_zero(read_image(scan.t1w))
    brain = _brain(scan, t1w, settings, workspace)

    images = {T1W: t1w}
    for suffix, path in sorted(scan.contrasts.items()):
        image = with_true_zero(read_image(path))
        images[suffix] = align_contrasts(t1w, image).pull(image, t1w.grid)

    lesions = drawn_lesions(scan, t1w, brain) if isinstance(scan, Donor) else None
    tissue = toolbox.tissue_classes(t1w, brain, lesions, settings, workspace)
    return PreparedScan(images, brain, tissue, lesions)


def save_prepared(prepared: PreparedScan, folder: Path) -> None:
    """Everything but the T1w, which stays where it is."""
    write_volume(folder / _BRAIN_FILE, prepared.brain)
    write_volume(folder / TISSUE_FILE, prepared.tissue)
    if prepared.lesions is not None:
        write_volume(folder / _LESIONS_FILE, prepared.lesions)
    for suffix in prepared.images.keys() - {T1W}:
        write_volume(folder / f"{suffix}.nii.gz", prepared.images[suffix])


def load_prepared(scan: Scan, folder: Path) -> PreparedScan:
    t1w = with_true_zero(read_image(scan.t1w))
    # A header holds a grid to float32 only, so every volume is given the T1w's own.
    grid = t1w.grid
    contrasts = {
        suffix: Image(read_image(folder / f"{suffix}.nii.gz").data, grid)
        for suffix in sorted(scan.contrasts)
    }
    return PreparedScan(
        {T1W: t1w, **contrasts},
        Mask(read_mask(folder / _BRAIN_FILE).data, grid),
        Labels(read_labels(folder / TISSUE_FILE).data, grid),
        Mask(read_mask(folder / _LESIONS_FILE).data, grid) if isinstance(scan, Donor) else None,
    )


def _brain(scan: Scan, t1w: Image, settings: Settings, workspace: Workspace) -> Mask:
    if scan.brain_mask is None:
        try:
            return toolbox.brain_mask(t1w, settings, workspace)
        except InputError as error:
            raise type(error)(f"{scan.t1w}: {error}") from error
    given = read_mask(scan.brain_mask)
    brain = resample(given, t1w.grid)
    if brain.with_data(brain.data & (t1w.data != 0)).volume_mm3 <= given.volume_mm3 / 2:
        raise InputError(
            f"{scan.brain_mask} is empty, or lies mostly outside the head in {scan.t1w}. "
            "Give a brain mask in that scan's space, or remove it to have one made."
        )
    return brain
