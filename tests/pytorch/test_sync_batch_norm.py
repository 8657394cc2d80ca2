"""`SyncBatchNorm`'s operators, on two uneven parts of a batch, against plain batch norm of the whole."""

import pytest
import torch
import torch.nn.functional as F

from harness import DEVICE


@pytest.mark.parametrize(("dtype", "affine"), [(torch.float32, False), (torch.float16, True)])
def test_parts_normalise_as_the_whole_does(dtype, affine):
    x, dy = torch.randn(2, 5, 3, 2, 2).to(dtype).unbind()
    weight, bias = torch.randn(2, 3).unbind() if affine else (None, None)
    whole, running = x.float().clone().requires_grad_(), [torch.zeros(3), torch.ones(3)]
    x, dy, *parameters = (t if t is None else t.to(DEVICE) for t in (x, dy, weight, bias, *running))
    expected = F.batch_norm(whole, *running, weight, bias, training=True, momentum=0.25, eps=0.5)
    expected.backward(dy.cpu().float())

    weight, bias, *moved = parameters
    counts = torch.tensor([4, 16]).to(DEVICE)
    parts = [torch.batch_norm_stats(part, 0.5) for part in x.split([1, 4])]
    means, invstds = map(torch.stack, zip(*parts, strict=True))
    stats = torch.batch_norm_gather_stats_with_counts(x, means, invstds, *moved, 0.25, 0.5, counts.float())
    y = torch.batch_norm_elemt(x, weight, bias, *stats, 0.5)
    sums = torch.batch_norm_backward_reduce(dy, x, *stats, weight, True, affine, affine)[:2]
    dx = torch.batch_norm_backward_elemt(dy, x, *stats, weight, *sums, counts.int())
    torch.testing.assert_close(
        [y, dx, *moved], [expected.to(dtype), whole.grad.to(dtype), *running], check_device=False
    )
