import nibabel as nib
import numpy as np

from bids_lesionsim.model.scans import Dataset, Patient
from bids_lesionsim.simulation.drawn import describe_mask


def test_what_was_read_is_described(tmp_path):
    data = np.zeros((9, 9, 9), "u1")
    data[1:3, 1:3, 1:3] = data[3, 3, 3] = data[6, 6, 6] = 1
    path = tmp_path / "lesions.nii"
    nib.save(nib.Nifti1Image(data, np.diag([1, 1, 3, 1])), path)
    patient = Patient(
        dataset=Dataset("A", tmp_path), name="sub-1", person="1", t1w=path, lesion_mask=path
    )
    facts = {"File": "lesions.nii", "Rule": "binary", "VolumeMl": 0.03, "Lesions": 2}
    assert describe_mask(patient) == facts
