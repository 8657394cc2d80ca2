"""The native device's speed over its peers'."""

from typing import NamedTuple

from pumice.bench.results import Comparison
from pumice.bench.sides import CPU, PEERS


class Speedup(NamedTuple):
    ratio: float
    side: str


def _speedups(comparison: Comparison) -> list[Speedup]:
    peers = {name for name, side in PEERS.items() if not side.is_ours and not side.has_own_device}
    return [
        Speedup(each.ratio, each.side) for each in comparison.outcomes if each.ratio and each.side in peers
    ]


def over_eager(comparison: Comparison) -> Speedup | None:
    return next((each for each in _speedups(comparison) if each.side == CPU.name), None)


def over_best_other(comparison: Comparison) -> Speedup | None:
    return min((each for each in _speedups(comparison) if each.side != CPU.name), default=None)
