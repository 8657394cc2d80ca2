"""Tensors that outgrow the device."""

import pytest

from harness import ON_MOCK_GPU, alone, on_both, run_script
from memory_checks import assert_a_limit_changes_no_bit

# Half as much again as the mock's own heap.
OUTGROW_THE_HEAP = """
    tensors = [torch.full([2**22], index).int().to("pumice") for index in range(12)]
    for _ in range(2):
        for tensor in tensors:
            tensor += 1
    assert [tensor.cpu().unique().item() for tensor in tensors] == list(range(2, 14))
    print(pumice.stats()["evicted_bytes"], pumice.stats()["peak_device_bytes"])
"""


@pytest.mark.parametrize("device", ["cpu", "gtx1060"])
def test_a_network_trains_in_a_quarter_of_its_peak(device):
    assert_a_limit_changes_no_bit("convolutional", lambda peak: peak // 4, device)


@pytest.mark.parametrize("device", ["cpu", "gtx1060"])
def test_a_network_trains_whose_weights_are_twice_the_limit(device):
    assert_a_limit_changes_no_bit("dense", lambda _: 8 * 2**20, device)


def test_a_card_keeps_within_the_drivers_budget():
    evicted, peak = map(int, run_script(OUTGROW_THE_HEAP, **ON_MOCK_GPU).stdout.split())
    assert evicted > 0
    assert peak <= 128 * 2**20


def test_an_integrated_gpu_uses_both_its_heaps_and_moves_nothing():
    result = run_script(OUTGROW_THE_HEAP, MOCK_GPU_INTEGRATED=1, **ON_MOCK_GPU)
    evicted, peak = map(int, result.stdout.split())
    assert evicted == 0
    assert peak >= 192 * 2**20


@on_both
def test_only_an_operation_that_cannot_fit_is_refused_and_a_smaller_batch_then_runs(device):
    run_script(
        """
        import pytest

        layer = torch.nn.Linear(256, 256)
        batch = torch.randn(2048, 256)
        expected = layer(batch[:256])
        layer, batch = layer.to("pumice"), batch.to("pumice")
        with pytest.raises(torch.OutOfMemoryError, match="needs 4.25 MiB at once, .* has 3.50 MiB"):
            layer(batch)
        with pytest.raises(torch.OutOfMemoryError, match="4.00 MiB in one tensor, .* is 3.50 MiB"):
            batch.repeat(2, 1)
        torch.testing.assert_close(layer(batch[:256]).cpu(), expected)

        many = [torch.ones(2**18, device="pumice") for _ in range(8)]
        torch._foreach_add_(many, many[::-1])
        assert [tensor.mean().item() for tensor in many] == [2, 2, 2, 2, 3, 3, 3, 3]
        assert pumice.stats()["peak_device_bytes"] <= 3.5 * 2**20
        """,
        PUMICE_MEMORY_LIMIT="3.5 MiB",
        PUMICE_STRICT=1,
        **alone(device),
    )


@on_both
def test_tensors_that_keep_growing_leave_no_trail_of_blocks(device):
    run_script(
        """
        for mebibytes in range(40, 140, 4):
            assert torch.ones(mebibytes << 18, device="pumice")[-1].item() == 1
            assert torch.pumice.memory_reserved() < 2**30
        """,
        **alone(device),
    )


@on_both
def test_a_fused_step_needs_only_three_of_its_tensors_at_once(device):
    source = """
        def trained(device):
            torch.manual_seed(0)
            weights = torch.randn(1 << 18).to(device).requires_grad_()
            optimizer = torch.optim.Adam([weights], lr=0.1, weight_decay=0.1, amsgrad=True, fused=True)
            optimizer.grad_scale = torch.tensor(4.0, device=device)
            for _ in range(3):
                weights.grad = torch.randn(1 << 18).to(device)
                optimizer.step()
            return weights.detach().cpu(), weights.grad.cpu()

        torch.testing.assert_close(trained("pumice"), trained("cpu"))
    """
    run_script(source, **alone(device), PUMICE_MEMORY_LIMIT="3.5M")
