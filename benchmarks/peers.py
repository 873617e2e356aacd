"""The fastest outside route to the same accuracy: tuned greedy, then ANTs' joint label fusion.

It has every advantage that we could find: atlases cropped and uncompressed beforehand, one
registration on each core, work at 1 mm at the finest, non-rigid steps only around the structures,
and fusion only where the atlases disagree. `install-peers` installs both programs.

As a script, for `greedy.toml`, it takes more steps: usage: peers.py T1W LABELS THREADS
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bids_lesionsim import store
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.anatomy.structures import only_structures
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.imaging.io import read_image, read_labels, write_volume
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.open_data.fetch import find_atlases

_TOOLS = Path(__file__).parents[1] / ".tools"
GREEDY_PYTHON = _TOOLS / "greedy" / "bin" / "python"
JOINT_FUSION = _TOOLS / "ants" / "bin" / "antsJointFusion"

# The wheel has no executable. This runs one greedy command for each line of its input.
_GREEDY = """
import sys, picsl_greedy
for line in sys.stdin:
    picsl_greedy.GreedyFloat3D().execute("-threads 1 -float -V 0 " + line.strip())
"""
_AFFINE = "-a -m NCC 2x2x2 -ia-image-centers -n {steps} -i brain.nii atlas{n}.nii -o {n}.mat"
_ROUGH = "-rf brain.nii -ri NN -rm labels0.nii rough.nii -r 0.mat"
_NONRIGID = "-m NCC 2x2x2 -it {n}.mat -n {steps} -i box.nii atlas{n}.nii -o warp{n}.nii"
_CARRY = (
    "-rf box.nii -ri LINEAR -rm atlas{n}.nii moved{n}.nii"
    " -ri NN -rm labels{n}.nii votes{n}.nii -r warp{n}.nii {n}.mat"
)
_MARGIN_MM = 8.0
# Of the affine and the non-rigid fit. The fastest are enough for a young brain.
_FASTEST_STEPS, _ACCURATE_STEPS = ("40x0x0", "30x20x6"), ("40x0x0", "100x50x10")


@dataclass(frozen=True)
class GreedyJointFusion:
    """For stripped scans. `folder` holds the prepared atlases. `steps` are at 4, 2 and 1 mm."""

    folder: Path
    n_atlases: int
    spacing_mm: float
    threads: int
    steps: tuple[str, str] = _FASTEST_STEPS

    @classmethod
    def prepare(cls, atlases: Sequence[Atlas], size_mm: float, folder: Path, threads: int) -> Self:
        peer = cls(folder, len(atlases), max(size_mm, 1.0), threads)
        folder.mkdir()
        for n, atlas in enumerate(atlases):
            t1w = read_image(atlas.t1w)
            brain = peer._brain(t1w)
            labels = only_structures(read_structures(atlas.labels, t1w.grid))
            write_volume(folder / f"atlas{n}.nii", brain)
            write_volume(folder / f"labels{n}.nii", labels.crop(t1w.grid.box_around(labels.data)))
        return peer

    def segment(self, t1w: Image) -> Labels:
        brain = self._brain(t1w)
        write_volume(self.folder / "brain.nii", brain)
        # A coarser scan has one level less, so that the first is always at 4 mm.
        affine, nonrigid = self.steps if self.spacing_mm < 2 else ("40x0", "30x20")
        self._greedy([_AFFINE], affine, range(self.n_atlases))
        self._greedy([_ROUGH], "", range(1))
        box = brain.grid.box_around(read_labels(self.folder / "rough.nii").data, _MARGIN_MM)
        write_volume(self.folder / "box.nii", brain.crop(box))
        self._greedy([_NONRIGID, _CARRY], nonrigid, range(self.n_atlases))
        return resample(self._fuse(), t1w.grid)

    def _brain(self, t1w: Image) -> Image:
        brain = t1w.crop(t1w.grid.box_around(t1w.data > 0, 4.0))
        return respaced(brain, (self.spacing_mm,) * 3)

    def _greedy(self, commands: Sequence[str], steps: str, numbers: range) -> None:
        def run(share: range) -> None:
            lines = [command.format(n=n, steps=steps) for n in share for command in commands]
            self._run([GREEDY_PYTHON, "-c", _GREEDY], threads=1, text="\n".join(lines))

        with ThreadPoolExecutor(self.threads) as pool:
            shares = (numbers[first :: self.threads] for first in range(self.threads))
            list(pool.map(run, filter(None, shares)))

    def _fuse(self) -> Labels:
        numbers = range(self.n_atlases)
        votes = [read_labels(self.folder / f"votes{n}.nii") for n in numbers]
        disputed = np.ptp([vote.data for vote in votes], axis=0) > 0
        write_volume(self.folder / "disputed.nii", Mask(disputed, votes[0].grid))
        arguments = "-d 3 -t box.nii -p 2 -s 2 -x disputed.nii -o fused.nii"
        arguments += "".join(f" -g moved{n}.nii -l votes{n}.nii" for n in numbers)
        self._run([JOINT_FUSION, *arguments.split()], self.threads)
        fused = read_labels(self.folder / "fused.nii")
        return fused.with_data(np.where(disputed, fused.data, votes[0].data))

    def _run(self, argv: Sequence[str | Path], threads: int, text: str = "") -> None:
        subprocess.run(
            argv,
            input=text,
            text=True,
            cwd=self.folder,
            env=os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(threads)},
            stdout=subprocess.DEVNULL,
            check=True,
        )


def main() -> None:
    """Works in the current folder, with the fetched atlases, which it prepares once."""
    source, target, threads = sys.argv[1:]
    atlases, prepared = find_atlases(None, Selection(validate=False)), _TOOLS / "greedy-atlases"
    with store.locked(prepared.with_suffix(".lock")):
        if not prepared.exists():
            with store.scratch_folder(_TOOLS) as scratch:
                GreedyJointFusion.prepare(atlases, 1.0, scratch / "new", 1).folder.rename(prepared)
    for file in prepared.iterdir():
        Path(file.name).symlink_to(file)
    peer = GreedyJointFusion(Path.cwd(), len(atlases), 1.0, int(threads), _ACCURATE_STEPS)
    write_volume(Path(target), peer.segment(read_image(Path(source))))


if __name__ == "__main__":
    main()
