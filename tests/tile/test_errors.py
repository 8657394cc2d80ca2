import re

import numpy as np
import pytest

from harness import counting
from pumice import tile

MATRIX = np.ones((2, 3), np.float32)


def error_from(source, *inputs):
    with counting() as moved, pytest.raises(tile.TileError) as caught:
        tile.compile(source)(*inputs)
    assert moved["nodes"] == 0
    return str(caught.value)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_an_error_has_the_line_the_column_a_caret_and_the_cause(start, line_end):
    lines = ["function (A[M,K],", "\tB[K,N]) -> (C) {  # ÄÖ", "  C[i,j : M,N] = +(A[i,k] * B[k,j]);", "}"]
    assert error_from(start + line_end.join(lines), MATRIX, MATRIX).splitlines() == [
        "line 2, column 4: K is 3 in A, but 2 in B",
        "   B[K,N]) -> (C) {  # ??",
        "     ^",
    ]


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        # @ stands just before the place of the caret.
        ("O = I @}", "expected ';', but found '}'"),
        ("O = (I + @;", "expected a value, but found ';'"),
        ("O = I @% 2;", "'%' has no meaning"),
        ("O = I @× 2;", "printable ASCII"),  # noqa: RUF001
        ("@o = I;", "a tensor's name, which starts in upper case, but found 'o'"),
        ("O = @m;", "'m' is not a value"),
        ("O = I@[i];", "only a contraction has subscripts"),
        ("O = 0 < I @< 1;", "comparisons do not chain"),
        ("O = @99999999999999999999;", "out of range"),
        ("O[i@] = +(I[i,j]);", "expected ':' and the output's sizes"),
        ("O[i : M] = @I[i,0];", "expected an aggregation"),
        ("O[i : M] = +(I[i,j] @- I[i,j]);", "expected '+', '*', '==' or ')'"),
        ("O[i : M] = +(I[i,j] * I[i,j] @* I[i,j]);", "only two tensors"),
        ("O = @J;", "unknown name J"),
        ("O = @P; P = I;", "unknown name P"),
        ("O[i : @Z] = +(I[i,j]);", "unknown name Z"),
        ("O = @gelu_backward(I);", "unknown function gelu_backward"),
        ("O = @max(I);", "max takes 2 arguments, but got 1"),
        ("O = I; @O = -I;", "O is assigned twice: it is already defined on line 1"),
        ("@M = 2;", "M is assigned twice: it is already a dimension"),
        ("@O[i : M] = =(I[i,j]);", "could assign an element twice"),
        ("@O[i + j : M+N] = =(I[i,j]);", "could assign an element twice"),
        ("O[i : M] = +(I[i, @j + k]);", "the index j is unbounded"),
        ("@O[i,j : M] = +(I[i,j]);", "needs a size for each subscript, but has 1 for 2"),
        ("O[i : M] = +(@I[i]);", "I has rank 2, but is subscripted as rank 1"),
        ("J = -I; O[i : M] = +(@J[i]);", "J has shape [2, 3], but is subscripted as rank 1"),
        ("O[i : M] = +(I[i @* j, j]);", "an index cannot multiply another"),
        ("O[i : M] = +(I[i @/ (M - 2), j]);", "divides by zero"),
        ("O[i : @M - N] = +(I[i,j]);", "a size cannot be negative, but this is -1"),
        ("O[i : @M / 2.0] = +(I[i,j]);", "a size must be an integer"),
        ("O[i : @I] = +(I[i,j]);", "this is a tensor"),
        ("O[i : N @/ 0] = +(I[i,j]);", "divides an integer by zero"),
        ("O[i : M] = +(I[i,j]) default @I;", "do not broadcast"),
        (
            "T[j,i : N,M] = =(I[i,j]); O = I @+ T;",
            "shapes [2, 3] and [3, 2] do not broadcast, because 2 is not 3",
        ),
        ("O = I @& 1;", "bitwise operators take integers, but got float32"),
        ("O = @as_float(I, 8);", "16, 32 or 64 bits, but got 8"),
        ("O = @reshape(I, 4);", "shape [2, 3] has 6 elements, but [4] has 4"),
        ("O = @gather(I, I);", "indices that are integers"),
        ("@O[i,j : 1 << 30, 1 << 30] = +(I[i,j]);", "more than 2^40 elements"),
        ("@O[] = +(I[0,0]), i < 1 << 30, j < 1 << 30;", "the limit is 2^50"),
    ],
)
def test_mistakes(statements, cause):
    marked = f"function (I[M,N]) -> (O) {{ {statements} }}"
    heading, quoted, caret = error_from(marked.replace("@", ""), MATRIX).splitlines()
    assert heading.startswith(f"line 1, column {marked.index('@') + 1}: ")
    assert cause in heading
    assert (caret.index("^"), quoted[:10]) == (2 + marked.index("@"), "  function")


def test_mistakes_in_the_heading():
    assert "the output O is never assigned" in error_from("function (I) -> (O) { P = I; }")
    assert "I has rank 1 here, but was given shape [2, 3]" in error_from("function (I[N]) -> (I) {}", MATRIX)
    assert "expected 'function', but the source ends" in error_from("# nothing")
    assert "expected '}', but the source ends" in error_from("function (I) -> (O) { O = I;\n")


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (lambda: " " * 2**20, "the limit is 1048576"),
        (lambda: "O = " + "(" * 500_000, "nests more than 128 deep"),
        (lambda: "O = " + "-" * 500_000, "nests more than 128 deep"),
        (lambda: "O = " + "1 ? 1 : " * 100_000, "nests more than 128 deep"),
        (lambda: "O[] = +(I[" + "(" * 500_000, "nests more than 128 deep"),
        (lambda: "O = I" + " + I" * 200_000 + ";", "at most 16384 names and operations"),
        (lambda: "O = " + "I" * 1000, "at most 255 characters"),
        (lambda: f"O[{'0,' * 12}0 : {'1,' * 12}1] = +(I[]);", "rank 13, and the limit is 12"),
        (lambda: f"O[] = +(I[{'+'.join(f'i{n}' for n in range(25))}]);", "at most 24 indices"),
        (lambda: f"O[] = +(I[]){', i < 2' * 65};", "at most 64 constraints"),
    ],
)
def test_past_a_limit_the_source_is_refused_in_a_few_lines(statements, cause):
    with pytest.raises(tile.TileError, match=re.escape(cause)) as caught:
        tile.compile(f"function (I) -> (O) {{ {statements()} }}")
    assert len(str(caught.value)) < 500


def test_just_inside_the_limits():
    source = f"function (I) -> (O) {{ O = {'(' * 127}I{')' * 127} + (0{' + 1' * 16_000}); }}"
    assert tile.compile(source)(np.zeros([1] * 12, np.float32)).item() == 16_000
