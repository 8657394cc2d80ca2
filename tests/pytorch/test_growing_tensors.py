"""A tensor that `cat` extends step after step lodges in a reserve, and only the counters can tell."""

import random

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, DEVICES, counting, on_both, on_each, run_script, seeds


def grown(start, steps, dim):
    for step in steps:
        start = torch.cat([start, step], dim)
    return start


def pieces(device, count, shape=(2, 3, 1, 8), dtype=torch.float32):
    return [piece.to(device) for piece in torch.randn(count, *shape).mul(9).to(dtype)]


@on_both
def test_a_step_moves_only_what_it_adds(device):
    first, *steps = pieces(device, 40)
    cache = grown(first, steps[:5], 2)
    for number, step in enumerate(steps[5:]):
        with counting(device) as moved:
            cache = torch.cat([cache, step], 2)
        assert (moved["dispatches"], moved["bytes_moved"]) == (1, 2 * step.nbytes)
        assert number == 0 or moved["plans"] == 0
    assert cache.is_contiguous()
    assert torch.equal(cache.view(-1).cpu(), torch.cat([x.cpu() for x in [first, *steps]], 2).view(-1))


def _uses(rng):
    """What may happen to one of the tensors. Each gives a new one, or changes it."""
    count = rng.choice([1, 1, 1, 2, 11])

    def extend(x):
        return torch.cat([x, x[:, :, :count] + 1], 2)

    return [
        *[extend] * 15,
        lambda x: torch.cat([x[:, :, -5:], x[:, :, :1]], 2),
        lambda x: torch.cat([x[:, :, :-1], x[:, :, :1] - 1], 2) if x.size(2) > 1 else x,
        lambda x: torch.cat([x, x[:, :1]], 1)[:, 1:],
        lambda x: x.add_(1),
        lambda x: x[0, 1].zero_().sum() + x,
        lambda x: x.copy_(x.flip(2)),
        lambda x: x.copy_(x.cpu() + 1),
        lambda x: x.clone(),
        lambda x: (x % 5).int().to(x.dtype),
        lambda x: x.flatten()[3:9].sum() % 3 + x,
        lambda x: x.cumsum(2).to(x.dtype) % 7,
        lambda x: x.gather(2, x.long().abs() % x.size(2)),
        lambda x: x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2)[:, :3],
        lambda x: x + x.long().sum(2, keepdim=True) % 3 - x.long().amax(2, keepdim=True) % 2,
        lambda x: (
            x - x.long().amin((1, 2), keepdim=True) % 4 + torch.arange(x.size(2), device=x.device)[:, None]
        ),
        lambda x: x[x.long() % 2, x.long() % 3, x.long() % x.size(2), x.long() % 4],
        lambda x: x + x.cpu().sum().item() % 2,
    ]


@on_both
@pytest.mark.parametrize("seed", seeds(2, 40))
def test_every_version_keeps_its_own_contents(device, seed):
    def versions_on(place):
        rng = random.Random(seed)
        dtype = rng.choice([torch.float32, torch.int64, torch.int16])
        versions = [torch.arange(48).view(2, 3, 2, 4).to(place, dtype)]
        for _ in range(50):
            chosen = versions[-1] if rng.random() < 0.8 else rng.choice(versions)
            versions.append(rng.choice(_uses(rng))(chosen))
        return [version.cpu() for version in versions]

    torch.testing.assert_close(versions_on(device), versions_on("cpu"), rtol=0, atol=0)


@on_each([*BOTH, DEVICES["gtx1060"]])
def test_attention_has_the_same_bits_wherever_the_cache_lies_and_plans_only_as_it_outgrows_a_reserve(device):
    query = torch.randn(2, 6, 1, 8).to(device)
    cache = grown(torch.randn(2, 3, 246, 8).to(device), pieces(device, 3), 2)
    planned = []
    for step in pieces(device, 12):
        with counting(device) as moved:
            cache = torch.cat([cache, step], 2)
            result = F.scaled_dot_product_attention(query, cache, cache, enable_gqa=True)
        planned += [cache.size(2)] * moved["plans"]
        # Through a temporary, so that the cache's own storage stays unused.
        plain = (cache * 1).cpu().to(device)
        assert torch.equal(result, F.scaled_dot_product_attention(query, plain, plain, enable_gqa=True))
    assert set(planned) <= {250, 257, 258}


@on_both
def test_repeating_the_heads_of_a_cache_copies_nothing(device):
    first, *steps = pieces(device, 9)
    query, cache = torch.randn(2, 12, 1, 8).to(device), grown(first, steps, 2)
    with counting(device) as moved:
        repeated = cache[:, :, None].expand(2, 3, 4, 9, 8).reshape(2, 12, 9, 8)
        result = F.scaled_dot_product_attention(query, repeated, repeated)
    assert moved["dispatches"] == 1
    expected = F.scaled_dot_product_attention(query.cpu(), cache.cpu(), cache.cpu(), enable_gqa=True)
    torch.testing.assert_close(result.cpu(), expected, rtol=1e-4, atol=1e-4)


@on_both
def test_only_the_indices_that_are_there_are_checked(device):
    table = torch.arange(10.0, device=device)
    indices = grown(torch.tensor([1], device=device), torch.tensor([[2], [3], [4]], device=device), 0)
    longer = torch.cat([indices, torch.tensor([10], device=device)])
    assert table[indices].tolist() == [1, 2, 3, 4]
    assert table.scatter(0, indices, -1).tolist() == [0, -1, -1, -1, -1, 5, 6, 7, 8, 9]
    with pytest.raises(IndexError, match="out of range"):
        table[longer].cpu()


def test_many_short_sequences_do_not_hoard_room():
    script = """
        step, kept = torch.ones(1, 1024, device="pumice"), []
        for _ in range(300):
            kept.append(torch.cat([torch.cat([torch.cat([step, step]), step]), step]))
        torch.pumice.synchronize()
        assert pumice.stats()["device_bytes"] < 20 << 20, pumice.stats()
    """
    run_script(script, PUMICE_MEMORY_LIMIT="256M")
