import pytest
import torch
from torch.func import functional_call

from harness import BOTH, DEVICE, assert_matches_cpu


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_layer_and_its_gradients(kind):
    layer = kind(3, 4)
    weights = {name: parameter.detach() for name, parameter in layer.named_parameters()}

    def run(x, *values):
        return functional_call(layer, dict(zip(weights, values, strict=True)), x)[0]

    inputs = torch.randn(5, 2, 3), *weights.values()
    assert_matches_cpu(run, *inputs, devices=BOTH, gradients=True)
    with torch.inference_mode():
        assert_matches_cpu(run, *inputs, devices=[DEVICE])
