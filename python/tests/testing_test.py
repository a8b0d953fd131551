"""tandem.testing, with PyTorch's default tolerances."""

import pytest
import tandem
from tandem.testing import assert_close


@pytest.mark.parametrize(
    "dtype, near, far",
    [
        (tandem.float16, 1024 + 1, 1024 + 2),
        (tandem.bfloat16, 1024 + 16, 1024 + 24),
        (tandem.float32, 1024.001, 1024.002),
        (tandem.float64, 1024.0001, 1024.0002),
        (tandem.int64, 1024, 1025),
    ],
)
def test_each_type_has_its_tolerance(dtype, near, far):
    expected, near, far = (tandem.tensor([x], dtype=dtype) for x in (1024, near, far))
    assert_close(near, expected)
    assert_close(far, expected, rtol=0, atol=24)
    with pytest.raises(AssertionError):
        assert_close(far, expected)


def test_shapes_types_and_nan_differ():
    for actual in (tandem.ones(1), tandem.ones(2).double(), tandem.full((2,), tandem.nan)):
        with pytest.raises(AssertionError):
            assert_close(actual, tandem.ones(2))
    with pytest.raises(ValueError, match="both"):
        assert_close(tandem.ones(1), tandem.ones(1), atol=1)
