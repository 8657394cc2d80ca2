"""Whole networks on cards that lack memory or features, and tensors past 32 bits."""

import pytest
import torch

from harness import CPU_DEVICE, DEVICE, ROOT, VULKAN, alone, name_of, run_process
from memory_checks import assert_a_limit_changes_no_bit, train

pytestmark = pytest.mark.conformance


def test_resnet50_trains_in_a_quarter_of_its_peak():
    assert_a_limit_changes_no_bit(
        "resnet50", lambda peak: peak // 4, "cpu" if DEVICE == CPU_DEVICE else "gtx1060"
    )


def test_resnet50_trains_with_no_narrow_storage_or_float64():
    first_losses = [train("resnet50", name)["losses"][0] for name in ("wsl2", name_of(DEVICE))]
    assert first_losses[0] == pytest.approx(first_losses[1], abs=1e-4)


@pytest.mark.skipif(
    DEVICE != VULKAN, reason="it takes both back ends, so the run with `--first vulkan` has it"
)
def test_every_kernel_test_passes_with_64_bit_indices():
    result = run_process(
        "-m", "pytest", ROOT / "tests" / "kernels", check=False, PUMICE_WIDE_INDEX_FROM=1, **alone(VULKAN)
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("length", "dtype"), [(2**31, torch.uint8), (2**31 + 5, torch.uint8), (2**30 + 5, torch.int32)], ids=str
)
def test_a_huge_tensor_is_right_to_its_end_or_refused_at_once(length, dtype):
    if length * dtype.itemsize > torch.pumice.get_device_properties(DEVICE).largest_tensor:
        with pytest.raises(torch.OutOfMemoryError, match="in one tensor"):
            torch.empty(length, dtype=dtype, device=DEVICE)
        return
    x = torch.ones(length, dtype=dtype, device=DEVICE)
    x[-2] = 7
    x += 1
    assert x[-3:].tolist() == [2, 8, 2]
    assert x[torch.tensor([0, length - 2], device=DEVICE)].tolist() == [2, 8]
    assert (x.sum().item(), x.argmax().item()) == (2 * length + 6, length - 2)
