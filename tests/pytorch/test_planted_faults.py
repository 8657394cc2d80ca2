"""The operator database's checks notice a kernel that is slightly wrong."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch.library import _scoped_library

from operator_database import check


@contextmanager
def planted(operator, kernel):
    with _scoped_library("aten", "IMPL") as library:
        # PyTorch warns that this replaces a kernel.
        with warnings.catch_warnings(action="ignore"):
            library.impl(operator, kernel, "PrivateUse1")
        yield


def truncated_exp(x):
    return ((x.float().expm1() + 1).view(torch.int32) & ~0xFFFF).view(torch.float32).to(x.dtype)


def product_summed_in_16_bits(a, b):
    return sum((a[:, k, None] * b[k] for k in range(len(b))), a.new_zeros(len(a), b.size(1)))


def sigmoid_gradient_two_percent_off(grad, y):
    return (grad.float() * (1 - y.float()) * y * 1.02).to(y.dtype)


def gelu_by_sigmoid(x, approximate="none"):
    return (x.float() * (1.702 * x.float()).sigmoid()).to(x.dtype)


def rsqrt_of_11_bits(x):
    return (1 / x.sqrt()).half().to(x.dtype)


def dot_without_its_last_term(a, b):
    return (a[:-1] * b[:-1]).sum()


def upper_triangle_in_columns(x, diagonal=0):
    return x.mT.tril(-diagonal).mT


@pytest.mark.parametrize(
    ("name", "dtype", "operator", "fault"),
    [
        ("exp", torch.bfloat16, "exp", truncated_exp),
        ("mm", torch.bfloat16, "mm", product_summed_in_16_bits),
        ("mm", torch.float16, "mm", product_summed_in_16_bits),
        ("sigmoid", torch.bfloat16, "sigmoid_backward", sigmoid_gradient_two_percent_off),
        ("nn.functional.gelu", torch.bfloat16, "gelu", gelu_by_sigmoid),
        ("rsqrt", torch.float32, "rsqrt", rsqrt_of_11_bits),
        ("dot", torch.float32, "dot", dot_without_its_last_term),
        ("triu", torch.float32, "triu", upper_triangle_in_columns),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_planted_fault_is_noticed(name, dtype, operator, fault):
    with planted(operator, fault), pytest.raises(AssertionError, match=r"(result|gradient) 0"):
        check(name, dtype, most_samples=4)
    check(name, dtype, most_samples=4)
