import pytest

from bids_lesionsim.errors import UsageError
from bids_lesionsim.segmenters.methods import Method, parse_method


def test_a_name_is_taken_apart():
    method = parse_method("first+fill+miss30")
    assert method == Method("first+fill+miss30", "first", "fill", "miss", 30)
    assert method.variant == "fill+miss30"
    assert parse_method("fusion").variant == ""
    exact = parse_method("first+fill+exact+erode1")
    assert (exact.exact, exact.flaw, exact.variant) == (True, "erode", "fill+exact+erode1")


@pytest.mark.parametrize(
    "name",
    [
        "",
        "a_b",
        "fusion+",
        "fusion+erode1",
        "fusion+exact",
        "fusion+fill+miss100",
        "fusion+fill+dilate10",
    ],
)
def test_a_malformed_name_is_refused(name):
    with pytest.raises(UsageError, match="not a method"):
        parse_method(name)
