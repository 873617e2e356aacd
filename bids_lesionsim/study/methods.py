"""What a method needs before it can run, in a study or on patients."""

from pathlib import Path

from bids_lesionsim.datasets.fetch import fetched_atlases
from bids_lesionsim.datasets.inputs import Selection, read_atlases
from bids_lesionsim.errors import MissingInputError
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.segmenters.methods import Method
from bids_lesionsim.segmenters.protocol import Segmenter
from bids_lesionsim.segmenters.registry import SegmenterOptions, find_segmenter


def ready_segmenter(name: str, options: SegmenterOptions) -> tuple[Segmenter, dict[str, str]]:
    """A segmenter that can run here, with its versions."""
    segmenter = find_segmenter(name, options)
    return segmenter, segmenter.versions()


def needs_atlases(method: Method, segmenter: Segmenter) -> bool:
    return segmenter.uses_atlases or method.remedy == "fill"


def find_atlases(atlas_dir: Path | str | None, selection: Selection) -> list[Atlas]:
    root = atlas_dir or fetched_atlases()
    if root is None:
        raise MissingInputError(
            "This method needs atlases. Give --atlas-dir, or download them with "
            "`lesionsim fetch DIR`."
        )
    return read_atlases(Path(root).absolute(), selection)
