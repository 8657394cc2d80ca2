"""What programs mean, and how they are called, with NumPy's arrays."""

import pickle

import numpy as np
import pytest
import torch

from harness import BOTH, CPU_DEVICE, VULKAN, run_process
from pumice import tile

DIGITS = np.float32([3, 1, 4, 1, 5])


def run(statements, vector=DIGITS):
    return tile.compile(f"function (I[N]) -> (O) {{ {statements} }}")(vector)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("O[i : N/2] = >(I[2*i + j]), j < 2;", [3, 4]),
        ("O[i : (N+1)/2] = >(I[2*i + j]), j < 2;", [3, 4, 5]),
        ("O[i : N/2] = >(I[2*i + j]);", [5, 5]),
        ("O[i : N] = +(I[k]), i - k < N;", [3, 4, 8, 9, 14]),
        ("J[i : 3] = =(I[i]); O[2*i : 6] = +(J[i]);", [3, 0, 1, 0, 4, 0]),
        ("O[i : 2*N] = =(I[i/2]) no_defract;", [3, 0, 1, 0, 4, 0, 1, 0, 5, 0]),
        ("O[i : 2*N] = =(I[(i - j)/2]), j < 2;", [3, 3, 1, 1, 4, 4, 1, 1, 5, 5]),
        ("Minus = -I; O[i : N] = >(Minus[i + j - 1]), j < 3;", [-1, -1, -1, -1, -1]),
        ("O[i : N] = *(I[i + j + 3]), j < 2;", [5, 5, 0, 0, 0]),
        ("Nine = 9; [[pid(shift)]] [[hint]] O[i : N] = =(I[i + 2]) default Nine;", [4, 1, 5, 9, 9]),
        ("O[i : N] = +(I[i] == I[j]);", [1, 2, 1, 2, 1]),
        ("P = index(I, 0); M[] = >(I[i]); O[] = >(I[i] == M[] ? P[i]);", 4),
        ("O[i : 2] = +(I[j]), j < 0;", [0, 0]),
        ("O[i : 0] = +(I[i]);", []),
        ("O = shape(reshape(I, 1, N));", [1, 5]),
        ("O = round(I - 3.5);", [-1, -3, 1, -3, 2]),
        ("O = I;", DIGITS),
        ("O = ~(N > 1) ? 0 : I * ~(N > 5);", DIGITS),
        ("O[i : N > 2 ? 2 : N] = =(I[i]);", [3, 1]),
        ("Bytes = as_uint(I * 50, 8); S[] = +(Bytes[i]); O = S / N;", 140),
    ],
)
def test_statements(statements, expected):
    assert run(statements).tolist() == np.asarray(expected).tolist()


def test_precedence_and_constants():
    cases = {
        "1 + 2 * 3 - 4 - 1": 2,
        "-7 / 2": -3,
        "7 / 2. + .5 + 1e1": 14,
        "1 << 2 + 1": 8,
        "1 | 2 ^ 3": 0,
        "6 & 3 | 8": 10,
        "2 & 2 == 2": 0,
        "1 < 2 == 1": 1,
        "~N >> 1": -3,
        "0 ? 1 : 0 ? 2 : 3": 3,
        "max(N, 2) + sqrt(N - 1)": 7,
    }
    names = [f"O{number}" for number in range(len(cases))]
    statements = " ".join(f"{name} = {case};" for name, case in zip(names, cases, strict=True))
    results = tile.compile(f"function (I[N]) -> ({', '.join(names)}) {{ {statements} }}")(DIGITS)
    assert dict(zip(cases, map(float, results), strict=True)) == cases


def test_integers_and_conversions():
    function = tile.compile("""function (I) -> (Bits, Half, Byte, Word, Flag, Real, Small) {
      Bits = (I << 2 | 1) ^ ~I & I >> 1 ^ I << 40;
      Half = I / 2;
      Byte = as_uint(I, 8);
      Word = as_uint(I, 32);
      Flag = ~as_bool(I);
      Real = I * 0.5;
      Small = as_int(as_float(I, 16) * 0.75, 16);
    }""")
    x = np.int32([-7, 0, 5, 300])
    expected = (
        (x << 2 | 1) ^ (~x & x >> 1),
        np.int32([-3, 0, 2, 150]),
        x.astype(np.uint8),
        x.astype(np.uint32).astype(np.int64),
        x == 0,
        np.float32(x) / 2,
        np.int16([-5, 0, 3, 225]),
    )
    for got, want in zip(function(x), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_inputs_as_people_have_them():
    scale = tile.compile("function (X, By) -> (O) { O = X * By; }")
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    for x in matrix.T, matrix[:, ::-2], matrix.astype(">f4"), np.broadcast_to(matrix, (2, 2, 3)), matrix[:0]:
        np.testing.assert_array_equal(scale(x, 0.5), np.float32(x) / 2, strict=True)
    for factor in 1e5, np.float32(1e5):
        np.testing.assert_array_equal(
            scale(np.float16([2**-10]), factor), np.float16([1e5 / 2**10]), strict=True
        )
    assert scale(By=2, X=np.uint16([60000])).tolist() == [120000]
    assert pickle.loads(pickle.dumps(scale))([1, 2], 3).tolist() == [3, 6]
    with pytest.raises(TypeError, match=r"takes \(X, By\), but was given 1 by position and Factor"):
        scale(matrix, Factor=2)
    with pytest.raises(TypeError, match="real numbers, but got complex64"):
        scale(matrix * 1j, 2)


def test_an_integer_input_can_be_a_size():
    pool = tile.compile("function (I[N], Width) -> (O) { O[i : N / Width] = +(I[Width*i + j]), j < Width; }")
    assert (pool(DIGITS, 2).tolist(), pool(DIGITS, np.int64(5)).tolist()) == ([4, 5], [14])


@pytest.mark.parametrize(("dtype", "result"), [(bool, np.int32), (np.int8, np.int32), (np.int64, np.int64)])
def test_products_of_integers(dtype, result):
    matmul = tile.compile("function (A[M,K], B[K,N]) -> (C) { C[i,j : M,N] = +(A[i,k] * B[k,j]); }")
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 9, 9)).astype(dtype)
    np.testing.assert_array_equal(matmul(a, b), a.astype(result) @ b.astype(result), strict=True)


def test_source_as_editors_save_it():
    source = "# größte Zahl\nfunction (I[N]) -> (O) {\n\tO[] = >(I[i]);  # of all\n}\n"
    for text in "\ufeff" + source, source.replace("\n", "\r\n"), source.replace("\n", "\r"):
        assert tile.compile(text)(DIGITS) == tile.compile(text.encode())(DIGITS) == 5
    assert tile.compile(source.encode("cp1252"))(DIGITS) == 5


def test_the_glsl_can_be_printed_and_holds_none_of_the_source():
    function = tile.compile("function (Secret[N]) -> (O) { O[] = +(Secret[secret]); }", device=VULKAN.index)
    function(DIGITS)
    glsl = function.glsl(DIGITS)
    assert glsl.count("#version 460") == 1
    assert "secret" not in glsl.lower()


def test_the_cpu_device_has_no_glsl_and_says_where_to_get_it():
    source = "function (I) -> (O) { O = -I; }"
    on_the_cpu, on_vulkan = (tile.compile(source, device=device.index) for device in BOTH)
    for function, value in (on_the_cpu, DIGITS), (on_vulkan, torch.ones(2, device=CPU_DEVICE)):
        with pytest.raises(RuntimeError, match=f"{CPU_DEVICE} is the CPU.*PUMICE_DEVICE"):
            function.glsl(value)
    assert "#version" in on_the_cpu.glsl(torch.ones(2, device=VULKAN))


def test_a_bad_row_is_an_error_and_the_device_goes_on():
    gather = tile.compile("function (I, Rows) -> (O) { O = gather(I, Rows); }")
    with pytest.raises(RuntimeError, match="gather: an index was out of range"):
        gather(DIGITS, np.int32([5]))
    assert gather(DIGITS, np.int32([4])) == 5


def test_pytorch_is_not_needed():
    script = """import sys
sys.modules["torch"] = None
import numpy, pumice.tile
print(pumice.tile.compile("function (I) -> (O) { O[] = +(I[i]); }")(numpy.float32([1, 2])))"""
    assert run_process("-c", script).stdout.split() == ["3.0"]
