"""Times float32 matmul on a Pumice device and on PyTorch's CPU, in one run."""

import argparse
import statistics
import time

import torch

import pumice.torch


def gigaflops(a: torch.Tensor, b: torch.Tensor, seconds: float) -> list[float]:
    """The rate of each product over `seconds`, after as long again to compile and to let clocks settle."""
    rates: list[float] = []
    timed_from = time.perf_counter() + seconds
    while (start := time.perf_counter()) < timed_from + seconds or len(rates) < 5:
        # The result is held until the clock stops: Pumice would not compute one that nobody can read.
        product = a @ b
        torch.get_device_module(a.device).synchronize()
        if start >= timed_from:
            rates.append(2 * product.numel() * a.size(1) / (time.perf_counter() - start) / 1e9)
    torch.testing.assert_close(product.cpu(), a.cpu() @ b.cpu(), rtol=0, atol=a.size(1) * 2**-21)
    return rates


def summary(rates: list[float]) -> str:
    low, middle, high = statistics.quantiles(rates)
    return f"{middle:.1f} GFLOP/s (quartiles {low:.1f} to {high:.1f}, {len(rates)} runs)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="side of the square matrices")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each side")
    options = parser.parse_args()

    a, b = torch.randn(2, options.size, options.size)
    cpu = gigaflops(a, b, options.seconds)
    device = gigaflops(a.to("pumice"), b.to("pumice"), options.seconds)
    assert pumice.stats()["dispatches"] >= len(device)
    print(f"PyTorch's CPU, {torch.get_num_threads()} threads: {summary(cpu)}")
    print(f"{torch.get_device_module('pumice').get_device_name()}: {summary(device)}")
    print(f"ratio of medians: {statistics.median(device) / statistics.median(cpu):.1%}")


if __name__ == "__main__":
    main()
