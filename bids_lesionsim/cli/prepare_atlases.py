"""`python -m bids_lesionsim.cli.prepare_atlases FOLDER`: fills a cache ahead of any scan."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.open_data.fetch import find_atlases
from bids_lesionsim.segmenters.fusion.library import open_library
from bids_lesionsim.segmenters.fusion.training import trained_corrector
from bids_lesionsim.workflow.resources import available_cores
from bids_lesionsim.workflow.workspace import Workspace


def main() -> None:
    parser = argparse.ArgumentParser(description="Prepare the atlases and train the corrector.")
    parser.add_argument("folder", type=Path, help="for LESIONSIM_PREPARED_DIR to name")
    parser.add_argument("--atlas-dir", type=Path, help="default: those of `lesionsim fetch`")
    args = parser.parse_args()
    atlases, cores = find_atlases(args.atlas_dir, Selection(validate=False)), available_cores()
    with ThreadPoolExecutor(cores) as pool:
        open_library(atlases, args.folder, pool)
    trained_corrector(atlases, Workspace(args.folder, args.folder, args.folder / "log", cores))


if __name__ == "__main__":
    main()
