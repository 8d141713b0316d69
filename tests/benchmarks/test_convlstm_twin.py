import jax
import pytest

from jaxtec.grid import Grid

torch = pytest.importorskip("torch")

from benchmarks.subjects import Subject  # noqa: E402
from benchmarks.twin import convlstm, forms  # noqa: E402
from benchmarks.twin.weights import state_dict  # noqa: E402


def test_the_twin_has_the_gradients_of_our_training_step():
    subject = Subject.of("convlstm:paper", 2, Grid.regular(30, 60))
    ours = state_dict(jax.device_get(subject.training_step().first_gradients()))
    twin = convlstm.twin_of(subject)
    convlstm.smooth_l1(twin, *forms.tensors(convlstm.arrays(subject))).backward()
    torch.nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
    for name, parameter in twin.named_parameters():
        assert forms.relative_error(ours[name], parameter.grad) < 1e-4, name
