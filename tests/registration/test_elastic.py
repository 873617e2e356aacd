import numpy as np
import pytest
from scipy import sparse

from bids_lesionsim.augmentation.deformation import swelling
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.registration.cells import determinants
from bids_lesionsim.registration.elastic import ElasticModel, NormalEquations
from bids_lesionsim.registration.nonrigid import list_cells
from bids_lesionsim.registration.smooth_sampling import sample_cells


@pytest.mark.parametrize("shift", [0, 0.3, 0.5])
def test_sampling_blurs_alike_at_every_offset(shift):
    """A blur adds its variance to a parabola."""
    parabola = np.broadcast_to(np.arange(12, dtype="f4")[:, None, None] ** 2, (12,) * 3).copy()
    matrix = np.eye(4, dtype="f4")
    matrix[0, 3] = shift
    values = sample_cells(parabola, matrix, np.zeros((3, 6, 6, 6), "f4"), np.uint16([[2, 2, 2]]))
    assert values[:, 0] == pytest.approx((np.repeat([4, 5], 4) + shift) ** 2 + 0.25)


def test_an_affine_movement_is_found_exactly():
    rng = np.random.default_rng(0)
    points, movement = rng.uniform(0, 50, (200, 3)), rng.normal(0, 0.01, (3, 4))
    gradient = rng.standard_normal((3, 8, 200), "f4")
    shifts = movement[:, :3] @ points.T + movement[:, 3:]
    residual = -np.einsum("avc,ac->vc", gradient, shifts).astype("f4")
    step = NormalEquations.of(residual, gradient, np.ones(200, "f4")).affine_step(points)
    assert step[:3] == pytest.approx(movement, abs=1e-4)


def test_a_compartment_shrinks_where_a_membrane_would_hold_it_back():
    region = np.ones((24, 24, 24), bool)
    ball = gaussian(np.linalg.norm(list_cells(region) - 11.5, axis=1).reshape(24, 24, 24) < 5, 1)
    truth = swelling(0.03 * ball, Grid((24, 24, 24), np.diag([2, 2, 2, 1.0]))).displacement_mm
    weak = np.repeat(np.float32([0.03, 0.03, 0.03, 0, 0, 0])[:, None], region.size, axis=1)
    equations = NormalEquations(weak, 0.03 * truth.reshape(3, -1))

    def model(share):
        shares = sparse.csr_array(share.reshape(1, -1))
        return ElasticModel(region, shares, np.ones(region.size, "f4"), np.zeros(1))

    def loss(field):
        return -model(ball).growth(determinants(field.reshape(truth.shape)).ravel() - 1)[0]

    still = np.zeros((3, region.size), "f4")
    assert loss(model(ball).step(equations, still, 60)) > 0.8 * loss(truth)
    assert loss(model(0 * ball).step(equations, still, 60)) < 0.5 * loss(truth)
