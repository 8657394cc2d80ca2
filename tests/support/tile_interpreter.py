"""Random Tile contractions, and what they mean, found by trying every value of their indices.

It shares nothing with Pumice: a contraction is data here, which is printed as source for Pumice to parse.
"""

import itertools
import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch

INDICES = "ijk"
BODIES = {
    "{0}": lambda a: a,
    "{0} + {1}": lambda a, b: a + b,
    "{0} * {1}": lambda a, b: a * b,
    "{0} == {1}": lambda a, b: (a == b).double(),
    "{0} == {1} ? {2}": lambda a, b, c: torch.where(a == b, c, 0),
}


class _Extreme(torch.autograd.Function):
    """Each tied term gets the whole gradient."""

    @staticmethod
    def forward(ctx, terms, choose):
        ctx.is_tied = terms == choose(terms)
        return choose(terms)

    @staticmethod
    def backward(ctx, gradient):
        return ctx.is_tied * gradient, None


AGGREGATIONS = {
    "+": torch.sum,
    "*": torch.prod,
    ">": lambda terms: _Extreme.apply(terms, torch.max),
    "<": lambda terms: _Extreme.apply(terms, torch.min),
    "=": torch.sum,
}


class UnboundedError(Exception):
    pass


class AssignedTwiceError(Exception):
    pass


@dataclass
class Polynomial:
    """(weights · indices + offset) / divisor."""

    weights: list[int]
    offset: int
    divisor: int

    def __str__(self):
        terms = [f"{weight}*{index}" for weight, index in zip(self.weights, INDICES, strict=True) if weight]
        return f"({' + '.join([*terms, str(self.offset)])})/{self.divisor}"

    def numerators(self, points):
        return points @ self.weights + self.offset


@dataclass
class Contraction:
    aggregation: str
    body: str
    shapes: list[list[int]]
    """The output's, and then each operand's. Likewise the subscripts."""
    subscripts: list[list[Polynomial]]
    constraints: list[tuple[Polynomial, int]]
    has_default: bool

    def source(self):
        output, *operands = [", ".join(map(str, each)) for each in self.subscripts]
        names = "ABC"[: len(operands)]
        body = self.body.format(*(f"{name}[{each}]" for name, each in zip(names, operands, strict=True)))
        rest = "".join(f", {polynomial} < {limit}" for polynomial, limit in self.constraints)
        return (
            f"function ({', '.join(names)}{', D' * self.has_default}) -> (O) {{\n"
            f"  O[{output} : {', '.join(map(str, self.shapes[0]))}] = {self.aggregation}({body})"
            f"{rest}{' default D' * self.has_default};\n}}"
        )

    def input_shapes(self):
        return self.shapes[1:] + self.shapes[:1] * self.has_default

    def points(self):
        """Every assignment of the indices that counts."""
        accesses = list(zip(itertools.chain(*self.subscripts), itertools.chain(*self.shapes), strict=True))
        rows = accesses + self.constraints
        weights = np.array([polynomial.weights for polynomial, _ in rows]).reshape(-1, len(INDICES))
        is_used = weights.any(axis=0)
        if is_used.any() and np.linalg.matrix_rank(weights) < is_used.sum():
            raise UnboundedError
        # The indices are a linear function of the rows' values, so those bound how far they can be from zero.
        farthest = [limit * polynomial.divisor + abs(polynomial.offset) for polynomial, limit in rows]
        reaches = np.ceil(np.abs(np.linalg.pinv(weights)) @ farthest).astype(int) * is_used
        axes = [np.arange(-reach, reach + 1) for reach in reaches]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(INDICES))
        for polynomial, limit in rows:
            numerators = polynomial.numerators(points)
            points = points[(numerators >= 0) & (numerators < limit * polynomial.divisor)]
        for polynomial, _ in accesses:
            points = points[polynomial.numerators(points) % polynomial.divisor == 0]
        return points

    def interpret(self, *inputs):
        terms = defaultdict(list)
        for point in self.points():
            element, *places = [
                tuple(each.numerators(point) // each.divisor for each in subscripts)
                for subscripts in self.subscripts
            ]
            operands = (tensor[place] for tensor, place in zip(inputs, places, strict=False))
            terms[element].append(BODIES[self.body](*operands))
        if self.aggregation == "=" and any(len(each) > 1 for each in terms.values()):
            raise AssignedTwiceError
        output = inputs[-1].clone() if self.has_default else torch.zeros(self.shapes[0], dtype=torch.float64)
        for element, each in terms.items():
            output[element] = AGGREGATIONS[self.aggregation](torch.stack(each))
        return output


def random_contraction(seed):
    rng = random.Random(seed)
    indices = rng.choice([1, 2, 2, 3, 3, 3, 3])
    # Nearly every polynomial is in range here. Otherwise most contractions would have no terms.
    witness = [rng.randint(-1, 2) for _ in INDICES]

    def polynomial(extent):
        weights = [0] * len(INDICES)
        for _ in range(rng.choice([0, 1, 1, 1, 1, 1, 2, 2, 2, 3])):
            weights[rng.randrange(indices)] = rng.choice([1, 1, 1, 1, 1, -1, -1, 2, -2, 3])
        divisor = rng.choice([1] * 10 + [2, 3])
        value = rng.randrange(extent) if rng.random() < 0.98 else extent
        return Polynomial(weights, value * divisor - int(np.dot(weights, witness)), divisor)

    # A sum of products has kernels of its own.
    aggregation, body = ("+", "{0} * {1}") if seed % 4 == 0 else (rng.choice("+*><="), rng.choice([*BODIES]))
    shapes = [
        [rng.choice([1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8]) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 2, 3]))]
        for _ in range(1 + body.count("{"))
    ]
    limits = [rng.randint(1, 6) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
    return Contraction(
        aggregation,
        body,
        shapes,
        [[polynomial(size) for size in shape] for shape in shapes],
        [(polynomial(limit), limit) for limit in limits],
        has_default=rng.random() < 0.25,
    )
