"""Each format of quantised weights, through each kind of product, against its own library or NumPy."""

import gguf
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, CPU_DEVICE, DEVICES, VULKAN, counting, name_of, on_both, on_each
from pumice.torch.quantized.packed import GGUF_FORMATS, Packed

thorough = pytest.mark.conformance
# Of the CPU's kernel for a few samples, of the Reduce and of the Matmul.
SAMPLES = 1, 3, 7, 19
# Where each block keeps float16s, which random bytes would make NaN.
HALVES = {"Q2_K": [80, 82], "Q3_K": [108], "Q6_K": [208]} | {
    name: [0, 2] for name in ("Q4_1", "Q5_1", "Q4_K", "Q5_K")
}


def random_blocks(format, rows, depth):
    kind = gguf.GGMLQuantizationType[format]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = torch.randint(256, (rows, depth // elements, size), dtype=torch.uint8)
    for first in HALVES.get(format, [0]):
        blocks[..., first : first + 2] = (torch.randn(*blocks.shape[:2], 1) / 64).half().view(torch.uint8)
    codes = blocks.flatten(1)
    return Packed(codes, format), torch.from_numpy(gguf.dequantize(codes.numpy(), kind))


def random_groups(format, rows, depth, group):
    bits = int(format.removeprefix("u").removeprefix("int")[0])
    codes = torch.randint(256, (rows, depth * bits // 8), dtype=torch.uint8)
    order = "big" if "high_first" in format else "little"
    places = np.unpackbits(codes.numpy(), axis=1, bitorder=order).reshape(rows, depth, bits)
    levels = torch.from_numpy(places @ (1 << np.arange(bits))[:: -1 if order == "big" else 1])
    scales, offsets = torch.randn(2, rows, depth // group) / 8
    zero_points = torch.randint(1 << bits, scales.shape, dtype=torch.uint8)
    book = torch.randn(1 << bits) if "high_first" in format else None
    if format.startswith("int"):
        levels -= (levels >> (bits - 1)) << bits
    levels = (levels if book is None else book[levels]).unflatten(1, (-1, group))
    matrix = (levels - zero_points[..., None]) * scales[..., None] + offsets[..., None]
    return Packed(codes, format, [scales, zero_points, offsets, book]), matrix.flatten(1)


def moved(packed, device):
    parts = [part if part is None else part.to(device) for part in packed.parts]
    return packed._replace(codes=packed.codes.to(device), parts=parts)


def assert_near(got, want, dtype=torch.float32):
    """In 16 bits, the weights and the result are each rounded once."""
    error = (1e-6 if dtype == torch.float32 else torch.finfo(dtype).eps) * want.abs().max().item()
    assert got.dtype == dtype
    torch.testing.assert_close(got.cpu().double(), want.double(), rtol=0, atol=2 * error)


def assert_behaves_as(packed, matrix, device, samples=SAMPLES, dtype=torch.float32):
    packed = moved(packed, device)
    assert_near(packed.dequantize(torch.float32), matrix)
    bias = torch.randn(len(matrix)).to(dtype)
    for count in samples:
        input = torch.randn(count, matrix.shape[1]).to(dtype)
        leaf = input.to(device).requires_grad_()
        output = packed.linear(leaf, bias.to(device))
        assert_near(output, F.linear(input.double(), matrix.double(), bias.double()), dtype)
    upstream = torch.randn(output.shape).to(dtype)
    output.backward(upstream.to(device))
    assert_near(leaf.grad, upstream.double() @ matrix.double(), dtype)


def cases(formats, quick_on_vulkan):
    return [
        pytest.param(
            format,
            device,
            id=f"{format}-{name_of(device)}",
            marks=[]
            if device == CPU_DEVICE or (device == VULKAN and format in quick_on_vulkan)
            else thorough,
        )
        for format in formats
        for device in [*BOTH, DEVICES["gtx1060"], DEVICES["wsl2"]]
    ]


@pytest.mark.parametrize(("format", "device"), cases(GGUF_FORMATS.values(), ["Q4_K"]))
def test_gguf(format, device):
    assert_behaves_as(*random_blocks(format, 37, 768), device)


@pytest.mark.parametrize(
    ("format", "device"), cases(["uint2", "uint4", "uint4_high_first", "int4", "uint8", "int8"], ["int4"])
)
def test_groups(format, device):
    assert_behaves_as(*random_groups(format, 37, 192, 64), device)


@pytest.mark.parametrize(("depth", "group"), [(2, 2), (30, 6), (48, 16), (96, 96), (1056, 32)])
@on_each([CPU_DEVICE, pytest.param(VULKAN, marks=thorough)])
def test_groups_of_any_length(depth, group, device):
    assert_behaves_as(*random_groups("uint4", 5, depth, group), device)


@pytest.mark.parametrize(
    ("card", "dtype"),
    [
        ("cpu", torch.bfloat16),
        ("cpu", torch.float16),
        ("rx7900", torch.float16),
        pytest.param("rtx4090", torch.bfloat16, marks=thorough),
        pytest.param("rx6800", torch.float16, marks=thorough),
        pytest.param("wsl2", torch.float16, marks=thorough),
    ],
)
def test_sixteen_bit_samples(card, dtype):
    assert_behaves_as(*random_blocks("Q4_0", 70, 96), DEVICES[card], (1, 40), dtype)


@pytest.mark.parametrize("format", ["Q4_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q6_K", "Q8_0", "uint2", "int4"])
def test_an_input_that_may_be_rounded(format):
    """Multiples of a power of two, with 127 of them in every short span, lose nothing by it."""
    packed, matrix = (
        random_blocks(format, 37, 768) if format[0] == "Q" else random_groups(format, 37, 768, 64)
    )
    packed = moved(packed, CPU_DEVICE)
    for samples in 1, 2, 7:
        exact, other = torch.randint(-127, 128, (samples, 768)) / 16, torch.randn(samples, 768)
        exact[:, ::8] = 127 / 16
        assert_near(
            packed.linear(exact.to(CPU_DEVICE), may_round_input=True), exact.double() @ matrix.double().t()
        )
        got, want = packed.linear(other.to(CPU_DEVICE), may_round_input=True).cpu(), other @ matrix.t()
        assert (got - want).norm() < want.norm() / 100
        other[0, 5] = torch.nan
        assert packed.linear(other.to(CPU_DEVICE), may_round_input=True)[0].isnan().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_scales_alone_in_any_layout(dtype):
    codes, scales = torch.randint(-128, 128, (37, 96), dtype=torch.int8), torch.randn(4, 38).to(dtype)
    for some in (lambda x: x[1:, 1:].t(), lambda x: x[:1, :1].expand(37, 1)):
        matrix = (codes.view(37, some(scales).shape[1], -1) * some(scales).float().unsqueeze(2)).flatten(1)
        assert_behaves_as(Packed(codes, "int8", [some(scales.to(CPU_DEVICE))]), matrix, CPU_DEVICE)


def test_many_samples_and_rows():
    assert_behaves_as(*random_blocks("Q4_0", 300, 1056), CPU_DEVICE, (2, 530))


@on_both
def test_chosen_rows(device):
    packed, matrix = random_blocks("Q6_K", 9, 256)
    rows = torch.tensor([8, 0, 8, 3])
    assert_near(moved(packed, device).dequantize(torch.float32, rows.to(device)), matrix[rows])
    with pytest.raises(IndexError, match="dequantize"):
        moved(packed, device).dequantize(torch.float32, torch.tensor([9], device=device)).cpu()


@pytest.mark.parametrize(
    "dtype",
    [
        torch.float8_e4m3fn,
        torch.float8_e5m2,
        torch.float8_e4m3fnuz,
        torch.float8_e5m2fnuz,
        torch.float8_e8m0fnu,
    ],
    ids=str,
)
@on_both
def test_float8_casts(dtype, device):
    every = torch.arange(256, dtype=torch.uint8).view(dtype)
    torch.testing.assert_close(every.to(device).float().cpu(), every.float(), rtol=0, atol=0, equal_nan=True)

    # These hold every tie, and the numbers on each side of it.
    halves = torch.arange(-(2**15), 2**15).short().view(torch.float16)
    numbers = torch.cat(
        [halves.float()[~halves.isnan()], torch.tensor([torch.nan, 1e-40, 6.2e4, -1e38, 3e38, 1e-30])]
    )
    assert torch.equal(
        numbers.to(device).to(dtype).cpu().view(torch.uint8), numbers.to(dtype).view(torch.uint8)
    )


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
@on_both
def test_float8_weights(dtype, device):
    weights, scales = torch.randn(9, 40).to(dtype), torch.randn(9, 1)
    packed = Packed(weights.view(torch.uint8), str(dtype).removeprefix("torch."), [scales])
    assert_behaves_as(packed, weights.float() * scales, device, (1, 7))


@pytest.mark.parametrize("samples", [1, 2, 64])
@pytest.mark.parametrize("spelling", ["operator", "dequantize", "int8", "nibbles"])
@on_each([CPU_DEVICE, DEVICES["gtx1060"]])
def test_weights_are_never_written_out(spelling, samples, device):
    rows = depth = 1024
    packed = moved(random_blocks("Q4_0", rows, depth)[0], device)
    codes = torch.randint(-128, 128, (rows, depth), dtype=torch.int8).to(device)
    scales, shifts = torch.rand(rows, 1).to(device), torch.tensor([0, 4], dtype=torch.int8).to(device)
    multiply = {
        "operator": packed.linear,
        "dequantize": lambda x: x @ packed.dequantize(x.dtype),
        "int8": lambda x: F.linear(x, codes.float() * scales),
        "nibbles": lambda x: F.linear(x, (codes[:, :512, None] >> shifts & 15).flatten(1) * scales),
    }[spelling]
    input = torch.randn(samples, depth).to(device)
    with counting(device) as counted:
        # Enough work for a window to end among them.
        outputs = [multiply(input) for _ in range(1 if device != CPU_DEVICE else 40)]
    assert counted["bytes_moved"] / len(outputs) < 4 * rows * depth, "that is as much as the floats"


@on_both
def test_forwarding_an_unpack_changes_no_bit(device):
    codes = torch.randint(-128, 128, (70, 600), dtype=torch.int8).to(device)
    scales, input = torch.rand(70, 1).to(device), torch.randn(33, 600).to(device)
    kept = codes * scales
    assert torch.equal(F.linear(input, kept).cpu(), F.linear(input, codes * scales).cpu())

    def overwriting_the_codes():
        weights = codes * scales
        codes.zero_()
        return F.linear(input, weights)

    assert torch.equal(overwriting_the_codes().cpu(), F.linear(input, kept).cpu())


@pytest.mark.parametrize(
    ("format", "shape", "parts", "complaint"),
    [
        ("Q4_K", (4, 140), [], "is not Q4_K: its rows have 140 bytes, and a block has 144"),
        ("IQ2_S", (4, 82), [], "is in the format IQ2_S, but Pumice reads only Q4_0"),
        ("Q8_0", (34,), [], "is not Q8_0: expected a matrix of bytes"),
        ("uint4", (4, 32), [], "is not uint4: it has no scales"),
        ("uint4", (4, 32), [(4, 3)], "is not in groups of 4-bit codes: scales of shape"),
        ("uint4", (4, 32), [(4, 2), (3, 2)], "is not in groups of 4-bit codes: expected zero points"),
        ("uint4", (4, 32), [(4, 2), (4, 2), (4, 2), (15,)], "is not .*: expected a code book"),
    ],
)
def test_a_bad_layout_names_the_tensor_and_the_format(format, shape, parts, complaint):
    packed = Packed(torch.zeros(shape, dtype=torch.uint8), format, [*map(torch.ones, parts)], "mlp.up")
    with pytest.raises(RuntimeError, match=f"mlp.up {complaint}"):
        moved(packed, CPU_DEVICE).dequantize(torch.float32)


@on_both
def test_atens_operators(device):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(20, 64), (32, 64)])
    assert torch.equal(torch._int_mm(a.to(device), b.to(device).t()).cpu(), torch._int_mm(a, b.t()))

    input, scales = torch.randn(3, 64), torch.rand(32)
    got = torch._weight_int8pack_mm(input.to(device), b.to(device), scales.to(device))
    assert_near(got, torch._weight_int8pack_mm(input, b, scales))

    levels, parts = torch.randint(16, (32, 64), dtype=torch.int32), torch.randn(2, 32, 2)
    on_cpu = torch._convert_weight_to_int4pack_for_cpu(levels, 2)
    packed = torch._convert_weight_to_int4pack((levels[:, ::2] << 4 | levels[:, 1::2]).byte().to(device), 2)
    got = torch._weight_int4pack_mm(input.to(device), packed, 32, parts.to(device))
    assert_near(got, torch._weight_int4pack_mm_for_cpu(input, on_cpu, 32, parts))

    cudas = torch.zeros(4, 2, 32, 1, dtype=torch.int32, device=device)
    with pytest.raises(RuntimeError, match="packed on this device"):
        torch._weight_int4pack_mm(input.to(device), cudas, 32, parts.to(device))
