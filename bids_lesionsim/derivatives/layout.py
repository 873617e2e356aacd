"""The name of every file in an output folder. `host` is a host's name, such as `sub-1_ses-2`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_lesionsim.errors import UsageError
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.workflow.folder import RunFolder


@dataclass(frozen=True)
class OutputFolder(RunFolder):
    def anat(self, host: str) -> Path:
        folders = [part for part in host.split("_") if part.startswith(("sub-", "ses-"))]
        return self.root.joinpath(*folders, "anat")

    def image(self, host: str, case: str, suffix: str = "T1w") -> Path:
        return self.anat(host) / f"{host}_desc-{case}_{suffix}.nii.gz"

    def filled_image(self, host: str, case: str, remedy: str) -> Path:
        """`remedy` is a method's name less its segmenter, such as `fill+erode1`."""
        return self.image(host, f"{case}+{remedy}")

    def lesion_mask(self, host: str, case: str) -> Path:
        return self.anat(host) / f"{host}_label-L_desc-{case}_mask.nii.gz"

    def drawn_mask(self, host: str, case: str) -> Path:
        """The mask that a user would have: the donor's drawn one, carried into the host."""
        return self.anat(host) / f"{host}_label-drawn_desc-{case}_mask.nii.gz"

    def blend_weights(self, host: str, case: str) -> Path:
        return self.anat(host) / f"{host}_label-L_desc-{case}_probseg.nii.gz"

    def lesion_table(self, host: str, case: str) -> Path:
        return self.anat(host) / f"{host}_desc-{case}_lesions.tsv"

    def segmentation(self, host: str, case: str, method: str) -> Path:
        return self.anat(host) / f"{host}_seg-{method}_desc-{case}_dseg.nii.gz"

    def manual_labels(self, host: str, case: Case = HEALTHY) -> Path:
        """A case's manual labels with FreeSurfer's values, so that OUT needs no input."""
        own = f"{case.label}+" if case.is_deformed else ""
        return self.anat(host) / f"{host}_desc-{own}manual_dseg.nii.gz"

    def atrophy_region(self, host: str) -> Path:
        return self.anat(host) / f"{host}_desc-shrunk_mask.nii.gz"

    def true_change(self, host: str) -> Path:
        return self.anat(host) / f"{host}_desc-atrophy_volumechange.nii.gz"

    def brain_mask(self, host: str) -> Path:
        return self.anat(host) / f"{host}_desc-brain_mask.nii.gz"

    def host_folder(self, host: str) -> Path:
        """The brain and tissue classes that grafts into this scan, or shams from it, use."""
        return self.root / "hosts" / host

    def donor_folder(self, donor: str) -> Path:
        return self.root / "donors" / donor

    def qc_page(self, host: str) -> Path:
        """One page for all of a subject's scans."""
        return self.root / f"{host.split('_')[0]}.html"

    @property
    def plans(self) -> Path:
        return self.records / "plans"

    @property
    def volumes(self) -> Path:
        return self.root / "volumes.tsv"

    @property
    def scans_page(self) -> Path:
        return self.root / "scans.html"

    @property
    def change_table(self) -> Path:
        return self.root / "change.tsv"

    @property
    def cohort_table(self) -> Path:
        return self.root / "cohort.tsv"

    def change_page(self, subject: str | None = None) -> Path:
        """A person's; or the whole folder's, which for two files is their one person's."""
        return self.root / (f"sub-{subject}_change.html" if subject else "change.html")

    @property
    def sourcedata(self) -> Path:
        """The benchmark's copy of its inputs."""
        return self.root / "sourcedata"

    @property
    def benchmark_version(self) -> Path:
        return self.records / "benchmark.txt"

    @property
    def score_table(self) -> Path:
        return self.root / "score.tsv"

    @property
    def score_page(self) -> Path:
        return self.root / "score.html"

    @property
    def group(self) -> Path:
        return self.root / "group"


def check_output_folder(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that is an input dataset, or is part of one but for its derivatives."""
    target = out.resolve()
    for root in inputs:
        source = root.resolve()
        if target.is_relative_to(source) and source / "derivatives" not in target.parents:
            raise UsageError(
                f"The output folder {out} is, or is part of, the input dataset {root}. "
                f"Choose another, such as {root / 'derivatives' / 'lesionsim'}."
            )
