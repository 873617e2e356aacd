import numpy as np

from bids_lesionsim.segmenters.network import Network, Training


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(tuple(rng.normal(size=shape) for shape in [(4, 5), (6, 4), (5, 2)]))
    features = rng.normal(size=(20, 3))
    gradients = network.gradients(features, lambda answers: 2 * answers)
    before = (network.answer(features) ** 2).sum()
    for layer, gradient in zip(network.layers, gradients, strict=True):
        for at in np.ndindex(layer.shape):
            layer[at] += 1e-7
            rise = (network.answer(features) ** 2).sum() - before
            layer[at] -= 1e-7
            np.testing.assert_allclose(gradient[at], rise / 1e-7, rtol=1e-3, atol=1e-3)


def test_it_learns_what_no_line_can():
    features = np.random.default_rng(0).standard_normal((4000, 2), np.float32)
    wanted = np.abs(features[:, :1] - features[:, 1:])
    training = Training(widths=(16, 1), steps=600, batch=64, rate=0.03, decay=0.01)
    network = training.fit(features, lambda rows, answers: answers - wanted[rows])
    assert np.abs(network.answer(features) - wanted).mean() < 0.05


def test_with_nothing_to_learn_from_it_adjusts_nothing():
    training = Training(widths=(8, 3), steps=0, batch=64, rate=0.03, decay=0.01)
    network = training.fit(np.ones((0, 2), np.float32), lambda _, answers: answers)
    assert not network.answer(np.ones((5, 2), np.float32)).any()
