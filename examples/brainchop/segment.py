"""Brainchop's 104-class MeshNet (Masoud et al., MIT licence) in PyTorch, for stripped scans.

usage: segment.py MODEL_FOLDER T1W LABELS
"""

import json
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from nibabel.processing import conform
from scipy import ndimage

# Brainchop scales a head by its brightest voxels, which are fat. A stripped scan has none, so its
# white matter is put at the level that scored best on the atlases.
WHITE_MATTER_LEVEL = 0.6


def network(folder: Path) -> torch.nn.Sequential:
    """In TensorFlow.js's layout, `model.json` lists the layers and one file has the weights."""
    model = json.loads((folder / "model.json").read_text())
    (manifest,) = model["weightsManifest"]
    shapes = [entry["shape"] for entry in manifest["weights"]]
    numbers = torch.from_numpy(np.fromfile(folder / manifest["paths"][0], "<f4"))
    parts = numbers.split([int(np.prod(shape)) for shape in shapes])
    weights = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
    layers = torch.nn.Sequential()
    for layer in model["modelTopology"]["model_config"]["config"]["layers"]:
        if layer["class_name"] == "Activation":
            layers.append(torch.nn.ReLU(inplace=True))
        elif layer["class_name"] == "Conv3D":
            kernel, bias = next(weights).permute(4, 3, 0, 1, 2), next(weights)
            n_out, n_in, size = kernel.shape[:3]
            dilation = layer["config"]["dilation_rate"][0]
            layers.append(torch.nn.Conv3d(n_in, n_out, size, 1, dilation * (size // 2), dilation))
            layers[-1].load_state_dict({"weight": kernel, "bias": bias})
    # Three times as fast on a CPU.
    return layers.to(memory_format=torch.channels_last_3d)


def largest_parts(labels: np.ndarray) -> np.ndarray:
    """Each label keeps its largest piece, as in Brainchop."""
    for value, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            pieces, _ = ndimage.label(labels[box] == value, np.ones((3, 3, 3)))
            largest = 1 + np.bincount(pieces.ravel())[1:].argmax()
            labels[box][(pieces > 0) & (pieces != largest)] = 0
    return labels


def segment(model: torch.nn.Module, t1w: nib.Nifti1Image) -> nib.Nifti1Image:
    conformed = conform(t1w, order=1, orientation="LIA")
    data = conformed.get_fdata(dtype=np.float32)
    (box,) = ndimage.find_objects((data > 0).astype(np.uint8))
    white_matter = np.percentile(data[data > 0], 90)
    brain = np.clip(data[box] * np.float32(WHITE_MATTER_LEVEL / white_matter), 0, 1)
    labels = np.zeros(data.shape, np.uint8)
    with torch.inference_mode():
        batch = torch.from_numpy(np.ascontiguousarray(brain))[None, None]
        features = model[:-1](batch)
        # A slice at a time, as all 104 classes of a whole brain would take gigabytes.
        labels[box] = np.concatenate([model[-1](s).argmax(1)[0] for s in features.split(1, 2)])
    return nib.Nifti1Image(largest_parts(labels), conformed.affine)


if __name__ == "__main__":
    folder, source, target = map(Path, sys.argv[1:])
    nib.save(segment(network(folder), nib.load(source)), target)
