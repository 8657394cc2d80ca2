"""Deferring, fusing and planning never change a result."""

import pytest
import torch

import random_programs
from harness import DEVICES, NATIVE, ROOT, run_script


@pytest.mark.parametrize("seed", range(8))
def test_exact_programs_match_the_cpu(seed):
    device = [NATIVE, DEVICES["gtx1060"]][seed % 2]
    torch.testing.assert_close(
        random_programs.run(seed, device), random_programs.run(seed, "cpu"), rtol=0, atol=0
    )


@pytest.mark.parametrize("profile", ["native", "rtx4090"])
def test_fused_unfused_and_randomly_cut_runs_give_the_same_bits(profile):
    script = f"""
        import sys
        sys.path.append({str(ROOT / "tests")!r})
        import random_programs
        print(*random_programs.fingerprints("pumice"))
    """
    unfused = run_script(script, PUMICE_FUSION=0, PUMICE_EMULATE=profile, PUMICE_STRICT=1).stdout.split()
    assert random_programs.fingerprints(DEVICES[profile]) == unfused
    assert random_programs.fingerprints(DEVICES[profile], cut_chance=0.3) == unfused
