"""Threads and fusion change no bit, and every instruction set is right. Each needs a process of its own."""

from functools import cache

import pytest
import torch

import cpu_cases
from harness import AS_HERE, CPU_DEVICE, ROOT, VULKAN, alone, run_process
from pumice import _core

LESSER_SETS = _core.instruction_sets()[1:]


@pytest.fixture
def results_with(tmp_path):
    def results(**settings):
        run_process(cpu_cases.__file__, tmp_path / "results", **AS_HERE | settings)
        loaded = torch.load(tmp_path / "results")
        (tmp_path / "results").unlink()
        return loaded

    return results


@cache
def results_here():
    results = {name: cpu_cases.run(case, CPU_DEVICE, case.dtype) for name, case in cpu_cases.CASES.items()}
    return results | {"random numbers": cpu_cases.random_numbers()}


@pytest.mark.parametrize("name", cpu_cases.CASES)
def test_work_that_is_shared_out_is_right(name):
    cpu_cases.assert_right(name, results_here()[name])


@pytest.mark.parametrize(("threads", "fusion"), [(1, 1), (2, 1), (3, 1), (7, 1), (3, 0)])
def test_threads_and_fusion_change_no_bit(results_with, threads, fusion):
    def bits(tensor):
        return tensor.reshape(-1).contiguous().view(torch.uint8)

    results = results_with(PUMICE_THREADS=threads, PUMICE_FUSION=fusion)
    assert [
        (name, number)
        for name, expected in results_here().items()
        for number, pair in enumerate(zip(results[name], expected, strict=True))
        if not torch.equal(*map(bits, pair))
    ] == []


@pytest.mark.parametrize("instructions", LESSER_SETS)
def test_every_family_is_right_on_each_instruction_set(results_with, instructions):
    results = results_with(PUMICE_INSTRUCTIONS=instructions)
    for name in cpu_cases.CASES:
        cpu_cases.assert_right(name, results[name])
    torch.testing.assert_close(results["random numbers"], results_here()["random numbers"])


def assert_tests_pass(instructions, *paths):
    arguments = (
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--tb=line",
        *(ROOT / "tests" / path for path in paths),
    )
    result = run_process(*arguments, check=False, PUMICE_INSTRUCTIONS=instructions, **alone(VULKAN))
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("instructions", LESSER_SETS)
def test_the_edges_are_right_with_each_width_of_vector(instructions):
    assert_tests_pass(instructions, "cpu/test_products.py", "cpu/test_convolutions.py")


@pytest.mark.conformance
@pytest.mark.parametrize("instructions", LESSER_SETS)
def test_every_kernel_test_passes_on_each_instruction_set(instructions):
    assert_tests_pass(instructions, "kernels")
