"""How much of a real 5% loss of thalamus or caudate each `fusion` variant recovers.

Robustness to lesions is worthless if it comes from ignoring the image. Each host is resampled
twice, with its structures 2.5% larger and 2.5% smaller, so both images are equally blurred.
One thalamus and the opposite caudate change together, which halves the work and keeps them apart.
Lesions are grafted once, and darken both images alike after the resampling, so that their mask
stays in place. It is the mask that a user would have.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import by_subject, labelled_scans, new_parser, temporary_workspace
from bids_lesionsim.anatomy.schemes import read_structures
from bids_lesionsim.augmentation.deformation import swelling
from bids_lesionsim.imaging.volume import Image, Labels, Mask
from bids_lesionsim.inputs.reading import read_donors
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.model.people import atlases_of_others
from bids_lesionsim.model.scans import Atlas
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.registration.transforms import Warp
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.fusion import Fusion
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.simulation.dictionary import LesionDictionary, build_dictionary
from bids_lesionsim.simulation.graft import Graft, graft, place_lesions
from bids_lesionsim.simulation.preparation import T1W, prepare_scan
from bids_lesionsim.workflow.workspace import Workspace

LOSS = 0.05
SIDES = ({"thalamus": 10, "caudate": 50}, {"thalamus": 49, "caudate": 11})
METHODS = ("fusion", "fusion+mask", "fusion+fill", "fusion+wmfill")


def resizing(truth: Labels, values: list[int], change: float) -> Warp:
    """Resizes each structure by `change`; 1.15 makes up for the warp's soft edge."""
    chosen = np.isin(truth.data, values)
    box = truth.grid.box_around(chosen, margin_mm=30)
    return swelling(1.15 * change * chosen[box], truth.grid.crop(box))


def segment(
    method: str, t1w: Image, lesions: Mask | None, atlases: list[Atlas], workspace: Workspace
) -> Labels:
    result = apply_method(parse_method(method), Fusion(), t1w, atlases, workspace, lesions=lesions)
    return result.require()


def measure(
    host: Atlas,
    structures: dict[str, int],
    donor: LesionDictionary,
    methods: list[str],
    atlases: list[Atlas],
    workspace: Workspace,
) -> Iterator[dict[str, object]]:
    prepared = prepare_scan(host, Settings(), workspace)
    healthy, grid = prepared.images[T1W], prepared.grid
    truth = read_structures(host.labels, grid)
    grafted = graft(place_lesions(prepared, donor, Settings(), workspace), Settings())
    if not isinstance(grafted, Graft):
        raise SystemExit(grafted.reason)
    warps = [resizing(truth, list(structures.values()), sign * LOSS / 2) for sign in (1, -1)]
    others = atlases_of_others(host, atlases)

    images = [warp.pull(healthy, grid).data * prepared.brain.data for warp in warps]
    darkening = np.ones(grid.shape, np.float32)
    np.divide(grafted.images[T1W].data, healthy.data, out=darkening, where=healthy.data > 0)
    true_volumes = {
        name: [warp.pull(Image(truth.data == value, grid), grid).data.sum() for warp in warps]
        for name, value in structures.items()
    }
    # Without lesions, every variant is plain fusion.
    cases = [("fusion", 1, None), *((method, darkening, grafted.drawn) for method in methods)]
    for method, factor, mask in cases:
        found = [
            segment(method, Image(image * factor, grid), mask, others, workspace)
            for image in images
        ]
        for name, value in structures.items():
            before, after = (np.count_nonzero(labels.data == value) for labels in found)
            true_before, true_after = true_volumes[name]
            yield {
                "method": method,
                "lesions": mask is not None,
                "structure": name,
                "true_loss_pct": 100 * (1 - true_after / true_before),
                "found_loss_pct": 100 * (1 - after / before),
            }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--hosts", nargs="+", metavar="SUBJECT", help="default: one scan of each")
    parser.add_argument("--host-dataset", default="healthy", choices=("healthy", "atlases"))
    parser.add_argument("--donor", default="lj19")
    parser.add_argument("--methods", nargs="*", default=METHODS, choices=METHODS)
    args = parser.parse_args()
    atlases = labelled_scans(args.data / "atlases")
    people = by_subject(labelled_scans(args.data / args.host_dataset))
    (donor,) = read_donors([args.data / "ms"], Selection(donors=(args.donor,), validate=False))
    with temporary_workspace(args.nprocs) as workspace:
        dictionary = build_dictionary(donor, Settings(), workspace)
        rows = pd.DataFrame(
            row
            for number, person in enumerate(args.hosts or sorted(people))
            for row in measure(
                people[person][0], SIDES[number % 2], dictionary, args.methods, atlases, workspace
            )
        )
    means = rows.groupby(["lesions", "method", "structure"]).mean()
    means["recovered_pct"] = 100 * means["found_loss_pct"] / means["true_loss_pct"]
    print(means.round(2).to_string())


if __name__ == "__main__":
    main()
