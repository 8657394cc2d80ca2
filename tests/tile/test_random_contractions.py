"""Seeded contractions, with their gradients, against the brute-force interpreter."""

import pytest
import torch

from harness import DISTINCT_CARDS, VULKAN, on_both, scattered, seeds
from pumice import tile
from tile_interpreter import AssignedTwiceError, UnboundedError, random_contraction


@on_both
@pytest.mark.parametrize("seed", seeds(quick=64, thorough=3000))
def test_a_random_contraction_matches_the_interpreter(seed, device):
    contraction = random_contraction(seed)
    function = tile.compile(contraction.source())
    torch.manual_seed(seed)
    # Few values, so that there are ties and zeros, and long products stay finite.
    values = torch.tensor([-2, -1, -1, -0.5, 0, 0.5, 1, 1, 1, 2])
    inputs = [values[torch.randint(len(values), shape)] for shape in contraction.input_shapes()]
    on_host = [x.double().requires_grad_() for x in inputs]
    if device == VULKAN:
        device = DISTINCT_CARDS[seed % len(DISTINCT_CARDS)]
    on_device = [scattered(x, seed + number, device).requires_grad_() for number, x in enumerate(inputs)]

    try:
        expected = contraction.interpret(*on_host)
    except (UnboundedError, AssignedTwiceError) as error:
        with pytest.raises(
            tile.TileError, match="unbounded" if isinstance(error, UnboundedError) else "twice"
        ):
            function(*on_device)
        return
    output = function(*on_device)
    torch.testing.assert_close(
        output.cpu().float(), expected.float(), msg=lambda text: function.source + text
    )

    if output.requires_grad:
        upstream = torch.randint(-3, 4, output.shape).float()
        output.backward(upstream.to(device))
        if expected.requires_grad:
            expected.backward(upstream.double())
        for got, want in zip(on_device, on_host, strict=True):
            want = torch.zeros(want.shape) if want.grad is None else want.grad.float()
            torch.testing.assert_close(got.grad.cpu(), want, msg=lambda text: function.source + text)
