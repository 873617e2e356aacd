"""Scores the built-in brain extraction on whole heads, as they are and made harder.

With `--fusion`, also the Dice between `fusion` on each head and on its reference brain alone.
"""

import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.harness import (
    available,
    labelled_scans,
    mask_dice,
    mean_dice,
    new_parser,
    temporary_workspace,
)
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.template import template_brain
from bids_lesionsim.augmentation.scanner import biased, padded, respaced, tilted
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.segmenters.fusion import Fusion

Head = tuple[Image, Mask]

_MRICRON = Path("/usr/share/mricron/templates")  # Debian's mricron-data
HEADS = ("icbm152", "colin27", "clinical03", "clinical20")


def has_head(data: Path, name: str) -> bool:
    return available(name, _MRICRON if name == "colin27" else data / "heads")


def read_head(data: Path, name: str) -> Head:
    """A head and its reference brain mask."""
    if name == "colin27":
        head, brain = read_image(_MRICRON / "ch2.nii.gz"), read_image(_MRICRON / "ch2bet.nii.gz")
    elif name == "icbm152":
        head, brain = read_image(data / "heads" / "icbm152_T1w.mgz"), template_brain()
    else:
        head = read_image(data / "heads" / f"{name}_T1w.nii.gz")
        brain = read_image(data / "heads" / f"{name}_brainmask.nii.gz")
    return head, resample(Mask(brain.data > 0, brain.grid), head.grid)


def long_neck(head: Image, brain: Mask) -> Head:
    """The head's lowest 2 cm, mirrored downwards for another 15 cm."""
    bottom = head.grid.box_around(head.data > np.percentile(head.data[brain.data], 10))[2].start
    spacing_mm = head.grid.spacing_mm[2]
    extra, slab = int(150 / spacing_mm), head.data[:, :, bottom : bottom + int(20 / spacing_mm)]
    head, brain = (padded(volume, ((0, 0), (0, 0), (extra, 0))) for volume in (head, brain))
    data = head.data.copy()
    neck = np.pad(slab, ((0, 0), (0, 0), (extra + bottom, 0)), "reflect")
    data[:, :, : neck.shape[2]] = neck
    return head.with_data(data), brain


def far_origin(head: Image, brain: Mask) -> Head:
    affine = head.grid.affine.copy()
    affine[:3, 3] += (400, -900, 1500)
    grid = Grid(head.grid.shape, affine)
    return Image(head.data, grid), Mask(brain.data, grid)


def defaced(head: Image, brain: Mask) -> Head:
    """Blank beyond a plane that just clears the frontal and temporal lobes, and in the air."""
    _, y, z = np.ix_(*map(np.multiply, map(np.arange, head.grid.shape), head.grid.spacing_mm))
    forward_mm = np.broadcast_to(y - z, head.grid.shape)
    face = forward_mm > forward_mm[brain.data].max() + 3
    air = head.data < 0.15 * np.median(head.data[brain.data])
    return head.with_data(head.data * ~(face | air)), brain


def mp2rage(head: Image, brain: Mask) -> Head:
    """The ratio of two noisy complex inversions: full-range noise wherever there is no signal."""
    white = np.percentile(head.data[brain.data], 90)
    signal = np.where(ndimage.binary_erosion(brain.data), 1, head.data > 0.3 * white)
    angle = np.arcsin(np.clip(1.5 * head.data / white - 1, -1, 1)) / 2
    noise = 0.02 * np.random.default_rng(0).standard_normal((4, *head.grid.shape), "f4")
    first = signal * np.sin(angle) + noise[0] + 1j * noise[1]
    second = signal * np.cos(angle) + noise[2] + 1j * noise[3]
    uniform = (first.conj() * second).real / (np.abs(first) ** 2 + np.abs(second) ** 2)
    return head.with_data(4095 * (uniform + 0.5)), brain


def _both(change: Callable, *arguments: object) -> Callable[[Image, Mask], Head]:
    return lambda head, brain: (change(head, *arguments), change(brain, *arguments))


VARIANTS: dict[str, Callable[[Image, Mask], Head]] = {
    "plain": lambda head, brain: (head, brain),
    "neck": long_neck,
    "nod": _both(tilted, (30, 0, 0)),
    "nod-back": _both(tilted, (-30, 0, 0)),
    "lean": _both(tilted, (0, 30, 0)),
    "turn": _both(tilted, (0, 0, 30)),
    "origin": far_origin,
    "bias": lambda head, brain: (biased(head, brain.data, 0.5), brain),
    "defaced": defaced,
    "5mm-slices": _both(respaced, (1, 1, 5)),
    "mp2rage": mp2rage,
    "0.5mm": _both(respaced, (0.5, 0.5, 0.5)),
}


def score_mask(head: Image, reference: Mask) -> list[float]:
    """Dice, the share of the reference that is kept, and the seconds of CPU taken."""
    start = time.process_time()
    found = find_brain(head)
    cpu_s = time.process_time() - start
    return [mask_dice(found, reference), found.data[reference.data].mean(), cpu_s]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--heads", nargs="+", choices=HEADS, default=HEADS)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--fusion", action="store_true")
    args = parser.parse_args()
    heads = [name for name in args.heads if has_head(args.data, name)]
    fusion, atlases = Fusion(), labelled_scans(args.data / "atlases")
    print("head\tvariant\tdice\treference_kept\tcpu_s" + "\tfusion_dice" * args.fusion)
    with temporary_workspace(args.nprocs) as workspace:
        for name, variant in product(heads, args.variants):
            head, reference = VARIANTS[variant](*read_head(args.data, name))
            figures = score_mask(head, reference)
            if args.fusion:
                images = head, head.with_data(head.data * reference.data)
                figures.append(mean_dice(*(fusion.segment(i, atlases, workspace) for i in images)))
            print(name, variant, *(f"{figure:.3f}" for figure in figures), sep="\t", flush=True)


if __name__ == "__main__":
    main()
