import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxtec.ops import winograd


@given(
    size=st.integers(1, 40),
    taps=st.sampled_from([1, 3, 5]),
    stride=st.integers(1, 4),
    mode=st.sampled_from(["edge", "wrap", "constant"]),
)
def test_the_transforms_of_any_axis_make_a_correlation(size, taps, stride, mode):
    random = np.random.default_rng(size)
    x, kernel = random.standard_normal(size), random.standard_normal(taps)
    axis = winograd._axis(size, taps, stride, mode)
    found = ((axis.inputs @ x) * (axis.kernel @ kernel)) @ axis.outputs.T
    wanted = np.correlate(np.pad(x, taps // 2, mode), kernel, "valid")[::stride]
    np.testing.assert_allclose(found.ravel()[: len(wanted)], wanted, atol=1e-8)
