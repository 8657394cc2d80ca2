"""Deferring, fusing and planning never change a result."""

import pytest
import torch

import random_programs
from harness import BOTH, CPU_DEVICE, DEVICES, VULKAN, alone, on_each, run_script
from processes import SUPPORT


@pytest.mark.parametrize("seed", range(8))
def test_exact_programs_match_the_cpu(seed):
    for device in CPU_DEVICE, [VULKAN, DEVICES["gtx1060"]][seed % 2]:
        torch.testing.assert_close(
            random_programs.run(seed, device), random_programs.run(seed, "cpu"), rtol=0, atol=0
        )


@on_each([*BOTH, DEVICES["rtx4090"]])
def test_fused_unfused_and_randomly_cut_runs_give_the_same_bits(device):
    script = f"""
        import sys
        sys.path.append({str(SUPPORT)!r})
        import random_programs
        print(*random_programs.fingerprints("pumice"))
    """
    unfused = run_script(script, PUMICE_FUSION=0, PUMICE_STRICT=1, **alone(device)).stdout.split()
    assert random_programs.fingerprints(device) == unfused
    assert random_programs.fingerprints(device, cut_chance=0.3) == unfused
