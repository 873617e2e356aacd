"""Gives made-up `Results` the images that a report draws."""

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES, only_structures
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.open_data.demo_people import make_person


def write_images(results, host, spacing_mm=4.0):
    """Every file of one host's cases. Lesions shift each segmentation by a voxel."""
    out, _ = results.locations[host]
    person = make_person(np.random.default_rng(0), spacing_mm)
    t1w, labels = person.t1w, only_structures(person.labels)
    write_volume(out.brain_mask(host), Mask(t1w.data > 0, t1w.grid))
    write_volume(out.manual_labels(host), labels)
    depth = ndimage.distance_transform_edt(
        ~np.isin(person.labels.data, LATERAL_VENTRICLES), spacing_mm
    )
    for case in results.cases[results.cases.host == host].itertuples():
        image, found = t1w, labels
        if case.kind in ("lesion", "sham"):
            near = (person.labels.data == 2) & (depth <= spacing_mm + case.load_ml / 8)
            lesions = Mask(near, t1w.grid)
            write_volume(out.lesion_mask(host, case.case), lesions)
        if case.kind == "lesion":
            image = t1w.with_data(np.where(near, 0.7 * t1w.data, t1w.data))
            found = labels.with_data(np.roll(labels.data, 1, axis=0))
            write_volume(out.donor_folder(case.donor) / "brain.nii.gz", image)
            write_volume(out.donor_folder(case.donor) / "lesions.nii.gz", lesions)
            for remedy in results.fills.remedy.unique():
                write_volume(out.filled_image(host, case.case, remedy), t1w)
        write_volume(out.image(host, case.case), image)
        for method in results.metrics.method.unique():
            if "+" not in method or case.kind in ("lesion", "sham"):
                write_volume(out.segmentation(host, case.case, method), found)
