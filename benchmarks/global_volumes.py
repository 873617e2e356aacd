"""Measures `Brain` and `eTIV`: against references, between visits, and under changes to a scan."""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import available, labelled_scans, new_parser
from benchmarks.heads import HEADS, VARIANTS, has_head, read_head
from bids_lesionsim.anatomy.brain import find_brain, head_pose
from bids_lesionsim.anatomy.brain_volume import brain_volume_mm3
from bids_lesionsim.anatomy.intracranial_volume import intracranial_volume_mm3
from bids_lesionsim.anatomy.template import template_labels
from bids_lesionsim.augmentation.scanner import noisy, respaced
from bids_lesionsim.augmentation.ventricle_growth import enlarge_ventricles
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask

# Neuromorphometrics' values for the background, ventricles, CSF and vessels.
_NOT_TISSUE = (0, 4, 11, 46, 49, 50, 51, 52, 63, 64)
_CEREBRA_VENTRICLES = (92, 41)
_SCANNER_CHANGES = ("nod", "bias", "defaced", "5mm-slices", "mp2rage")


def show(name: str, t1w: Image, lesions: Mask | None = None, reference: str = "") -> None:
    """Print both volumes in ml, and the CPU time that they add once the brain is found."""
    brain, pose = find_brain(t1w, lesions), head_pose(t1w, lesions)
    start = time.process_time()
    tissue = _ml(partial(brain_volume_mm3, t1w, brain, lesions))
    etiv = "n/a" if pose is None else _ml(partial(intracranial_volume_mm3, t1w, pose))
    print(name, tissue, etiv, f"{time.process_time() - start:.2f}", reference, sep="\t", flush=True)


def _ml(measure: Callable[[], float]) -> str:
    try:
        return f"{measure() / 1000:.1f}"
    except InputError as error:
        return str(error)


def shrunk(head: Image, brain: Mask, scales: tuple[float, ...], fixed_pct: float = 10) -> Image:
    """The brain alone is scaled, about a percentile of its height. CSF fills the room it leaves."""
    points_mm = brain.grid.to_world(np.argwhere(brain.data))
    fixed_mm = np.append(points_mm[:, :2].mean(axis=0), np.percentile(points_mm[:, 2], fixed_pct))
    matrix = np.diag([*np.reciprocal(scales), 1])
    matrix[:3, 3] = fixed_mm - matrix[:3, :3] @ fixed_mm
    csf = np.percentile(head.data[brain.data], 1)
    moved = resample(head.with_data((head.data - csf) * brain.data), head.grid, matrix)
    return head.with_data(np.where(brain.data, moved.data + csf, head.data))


def thinned(head: Image, brain: Mask, depth_mm: float) -> Image:
    """The brain's outer layer is turned into CSF."""
    layer = brain.data & within(brain.with_data(~brain.data), depth_mm).data
    csf = np.percentile(head.data[brain.data], 1)
    return head.with_data(np.where(layer, np.minimum(head.data, csf), head.data))


def real_heads(data: Path) -> None:
    if available("the comparison with FreeSurfer", data / "recon-all"):
        stats = (data / "recon-all/stats/aseg.stats").read_text()
        found = re.findall(r"Measure \w+, (BrainSegVolNotVent|eTIV), [^,]+, ([\d.]+)", stats)
        reference = ", ".join(f"{name} {float(mm3) / 1000:.1f}" for name, mm3 in found)
        show("recon-all", read_image(data / "recon-all/mri/orig.mgz"), reference=reference)
    if available("the clinical visits", data / "visits"):
        for path in sorted(data.glob("visits/sub-*/ses-*/anat/*_T1w.nii.gz")):
            show(path.name, read_image(path))
    for name in HEADS:
        if has_head(data, name):
            show(name, read_head(data, name)[0])


def ventricles(data: Path) -> None:
    if not has_head(data, "icbm152"):
        return
    head = read_head(data, "icbm152")[0]
    cerebra = resample(read_labels(data / "heads/icbm152_cerebra.mgz"), head.grid).data
    white = resample(template_labels(), head.grid).data
    white = np.where(np.isin(white, (2, 41)) & (cerebra == 0), white, 0)
    labels = Labels(np.where(np.isin(cerebra, _CEREBRA_VENTRICLES), 4, white), head.grid)
    grown, grown_labels = enlarge_ventricles(head, labels, 3)
    gain_ml = (
        (np.sum(grown_labels.data == 4) - np.sum(labels.data == 4)) * head.grid.voxel_mm3 / 1e3
    )
    show("icbm152", head)
    show("icbm152, ventricles x 3", grown, reference=f"ventricles {gain_ml:+.1f}")


def atrophy(data: Path) -> None:
    if not has_head(data, "colin27"):
        return
    head = read_head(data, "colin27")[0]
    brain = find_brain(head)
    show("colin27", head)
    show("colin27, shrunk", shrunk(head, brain, (0.97,) * 3), reference="brain -8.7%")
    show("colin27, shrunk to its centre", shrunk(head, brain, (0.97,) * 3, 50))
    show("colin27, lowered", shrunk(head, brain, (1, 1, 0.98)), reference="brain -2%")
    show("colin27, outer 2 mm lost", thinned(head, brain, 2))


def scanner(data: Path) -> None:
    if not has_head(data, "colin27"):
        return
    head, brain = read_head(data, "colin27")
    for name in _SCANNER_CHANGES:
        show(f"colin27, {name}", VARIANTS[name](head, brain)[0])
    show("colin27, 3mm-slices", respaced(head, (1, 1, 3)))
    show("colin27, 3% noise", noisy(head, brain.data, 0.03))
    show("colin27, stripped", head.with_data(head.data * brain.data))
    top = head.grid.box_around(brain.data)[2].stop
    for cut_mm in (0, 4, 10, 25):
        show(f"colin27, top {cut_mm} mm cut", head.crop(np.s_[:, :, : top - cut_mm]))


def healthy(data: Path) -> None:
    for scan in labelled_scans(data / "healthy"):
        labels = read_labels(scan.labels.path)
        manual = Mask(~np.isin(labels.data, _NOT_TISSUE), labels.grid).volume_mm3
        show(scan.name, read_image(scan.t1w), reference=f"manual {manual / 1000:.1f}")


def patients(data: Path) -> None:
    available("the enhanced scans", data / "contrasts")
    for path in sorted(data.glob("ms/sub-*/anat/*_T1w.nii.gz")):
        t1w, subject = read_image(path), path.parents[1].name
        mask = next(data.glob(f"ms/derivatives/manual/{subject}/anat/*_mask.nii.gz"))
        lesions = resample(read_mask(mask), t1w.grid)
        show(subject, t1w)
        show(f"{subject}, mask", t1w, lesions, f"lesions {lesions.volume_mm3 / 1000:.1f}")
        for enhanced in data.glob(f"contrasts/{subject.removeprefix('sub-')}_ce-gad_T1w.nii.gz"):
            show(f"{subject}, gadolinium", read_image(enhanced))


def main() -> None:
    steps = real_heads, ventricles, atrophy, scanner, healthy, patients
    parts = {part.__name__: part for part in steps}
    parser = new_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    print("scan\tBrain_ml\teTIV_ml\tcpu_s\treference")
    for name in args.parts:
        parts[name](args.data)


if __name__ == "__main__":
    main()
