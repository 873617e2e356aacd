"""Scores the built-in tissue classes against real FSL FAST; exits 1 below the floors."""

import sys
import time

from benchmarks.harness import available, mask_dice, new_parser
from bids_lesionsim.anatomy.brain import find_brain
from bids_lesionsim.anatomy.tissue import CSF, GM, WM, classify_tissue
from bids_lesionsim.imaging.io import read_image, read_labels
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Mask

_FLOORS = {WM: 0.90, GM: 0.85}
_SCANS = {
    "MNI152_T1_2mm_Brain": "fast/MNI152_T1_2mm_Brain.nii.gz",
    "1004": "healthy/sub-1004/ses-1/anat/sub-1004_ses-1_T1w.nii.gz",
    "1116": "healthy/sub-1116/ses-1/anat/sub-1116_ses-1_T1w.nii.gz",
}


def main() -> int:
    data = new_parser(__doc__).parse_args().data
    if not available("the comparison with FAST", data / "fast"):
        return 0
    print("scan", "WM", "GM", "CSF", "cpu_s", sep="\t")
    met = True
    for name, path in _SCANS.items():
        t1w = read_image(data / path)
        brain = find_brain(t1w)
        classify_tissue(t1w, brain)  # loads the compiled filters
        start = time.process_time()
        ours = classify_tissue(t1w, brain).data
        cpu_s = time.process_time() - start
        fast = resample(read_labels(data / "fast" / f"{name}_FAST_seg.nii.gz"), t1w.grid).data
        scores = {
            tissue: mask_dice(Mask(ours == tissue, t1w.grid), Mask(fast == tissue, t1w.grid))
            for tissue in (WM, GM, CSF)
        }
        print(name, *(f"{score:.3f}" for score in scores.values()), f"{cpu_s:.2f}", sep="\t")
        met &= all(scores[tissue] >= floor for tissue, floor in _FLOORS.items())
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
