"""Signs of heavy motion, which blurs or doubles edges and lays ghosts over white matter."""

from collections.abc import Iterator

import numpy as np

from bids_lesionsim.anatomy.template_fit import TemplateFit
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import box_between
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.model.findings import Finding
from bids_lesionsim.registration.protocol import RegistrationInput

# The corners of a box in the template, with the ventricles and the white matter around them.
_CENTRE_MM = ((-38, -45, -5), (38, 35, 45))
_THICKEST_JUDGED_MM = 1.25
# Shares of the range from CSF to white matter. The edges' are seven eighths of the bluntest
# atlas's, along each axis. Diseased white matter ripples by up to 0.04.
_LEAST_EDGES_PER_MM, _LARGEST_RIPPLE = (0.205, 0.195, 0.27), 0.045
_AXES = ("left to right", "back to front", "bottom to top")


def motion_findings(scan: RegistrationInput, fit: TemplateFit) -> Iterator[Finding]:
    grid = scan.image.grid
    ends = grid.to_voxels(fit.affine.inverse().map_points(_CENTRE_MM))
    box = box_between(*np.clip([ends.min(axis=0), ends.max(axis=0)], 0, grid.shape))
    centre = scan.image.crop(box)
    fine = [axis for axis in range(3) if grid.spacing_mm[axis] <= _THICKEST_JUDGED_MM]
    if not fine or min(centre.grid.shape) < 8:
        return
    edges, ripple = _edges_and_ripple(centre)
    remedy = "Its volumes may be several per cent off: look at it."
    if blurred := [_AXES[axis] for axis in fine if edges[axis] < _LEAST_EDGES_PER_MM[axis]]:
        cause = "as by motion, or by thick slices that were resampled"
        yield Finding("doubt", f"The scan is blurred {blurred[0]}, {cause}. {remedy}")
    elif ripple > _LARGEST_RIPPLE:
        yield Finding("doubt", f"The scan has ghosts of motion, or heavy noise. {remedy}")


def _edges_and_ripple(centre: Image) -> tuple[list[float], float]:
    """The steepest edges along each axis, and the ripple in the flattest white matter."""
    per_mm = 1 / centre.grid.spacing_mm
    smooth, broad = (gaussian(centre.data, sigma_mm * per_mm) for sigma_mm in (0.6, 2.0))
    csf, white = np.percentile(smooth[::2, ::2, ::2], [1, 85])
    # Vessels are brighter than white matter, and would pass for sharp edges.
    capped = np.minimum(smooth, white)
    edges = [np.percentile(np.abs(np.diff(capped, axis=a)), 99.5) * per_mm[a] for a in range(3)]
    ripple = gaussian(np.abs(smooth - broad), 3 * per_mm)[broad > np.median(broad)]
    contrast = max(float(white - csf), 1e-30)
    return [float(edge) / contrast for edge in edges], float(np.percentile(ripple, 10)) / contrast
