"""Views, in-place and `out=` forms, promotion, copies and printing behave as on the CPU."""

import itertools

import pytest
import torch

from harness import BOTH, DEVICE, DEVICES, DISTINCT_DEVICES, VULKAN, counting, on_both, on_each, scattered


def assert_same_as_cpu(program, devices=BOTH):
    """`program` takes a device, and returns tensors whose values, dtypes and strides must match."""
    for device in devices:
        for actual, expected in zip(program(device), program("cpu"), strict=True):
            assert (actual.device, actual.stride()) == (device, expected.stride())
            torch.testing.assert_close(actual.cpu(), expected)


def ramp(*shape, device):
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).view(shape).to(device)


def test_views_share_their_base():
    def program(device):
        base = ramp(4, 6, device=device)
        base.T[1].mul_(2)
        base.diagonal().zero_()
        base.view(2, 12)[:, ::5].add_(0.5)
        base.unfold(1, 2, 3)[0].neg_()
        base[3].view(torch.int32).bitwise_xor_(1 << 22)
        return base, base.reshape(3, 8), base.expand(2, 4, 6) + 0

    assert_same_as_cpu(program, DISTINCT_DEVICES)


def test_results_keep_their_inputs_layout():
    def program(device):
        image = ramp(2, 3, 4, 5, device=device).contiguous(memory_format=torch.channels_last)
        return image + 1, image.clone(), image.mT.relu(), torch.zeros_like(image)

    assert_same_as_cpu(program)


def test_in_place_on_transposed_tensors():
    def program(device):
        x, a, b = (ramp(5, 3, device=device).T + offset for offset in range(3))
        return x.addcdiv_(a, b, value=0.5), x.clamp_(max=9).relu_(), a.copy_(b[0]), b.masked_fill_(x > 3, 1)

    assert_same_as_cpu(program)


def test_out_is_resized_converted_and_returned():
    def program(device):
        x = ramp(3, 4, device=device)
        grown, wide, strided, chosen = (torch.empty(0, device=device) for _ in range(4))
        wide, strided = wide.double(), torch.zeros(4, 6, device=device).T[::2]
        assert torch.add(x, 1, out=grown) is grown
        torch.mul(x, x, out=wide)
        torch.softmax(x, 1, out=strided)
        torch.where(x > 4, x, -x, out=chosen)
        best = torch.max(x, 0, out=(x.new_empty(0), x.new_empty(0, dtype=torch.int64)))
        return grown, wide, strided, chosen, *best, torch.lt(x, 3, out=torch.empty_like(x))

    assert_same_as_cpu(program)


def test_an_update_reads_its_operands_first():
    x = ramp(40, 40, device=DEVICE)
    expected = x.cpu() + x.cpu()[:, 3:4]
    x += x[:, 3:4]
    assert torch.equal(x.cpu(), expected)


def test_type_promotion():
    dtypes = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16, torch.float32]

    def program(device):
        tensors = [torch.tensor([0, 1, 3, 100]).to(dtype).to(device) for dtype in dtypes]
        results = [a * b for a, b in itertools.combinations(tensors, 2)]
        for x in tensors:
            results += [x + 2, x * 1.5, x / 2, x + torch.tensor(2.5, dtype=torch.float64), x >= 1.5]
        return results

    assert_same_as_cpu(program)


def test_a_comparison_rounds_its_number():
    tenth = torch.tensor([0.1], dtype=torch.float16, device=DEVICE)
    assert tenth == 0.1
    assert tenth.eq_(0.1) == 1


def test_a_number_wraps_to_a_narrow_integer():
    def program(device):
        x = torch.tensor([200, 7], dtype=torch.uint8, device=device)
        # Later versions refuse this bound.
        clamped = x.clamp(max=-1) if torch.__version__ < "2.14" else x
        return x // -2, x % -3, x.maximum(torch.tensor(-1)), clamped, x.char() // 200

    assert_same_as_cpu(program)


@on_each(DISTINCT_DEVICES)
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.float64, torch.complex128, torch.uint16, torch.float8_e4m3fn]
)
def test_any_dtype_and_layout_travels_both_ways(device, dtype):
    original = torch.randint(0, 16, (3, 4, 5)).to(dtype)
    target = torch.zeros(5, 8, 3).to(dtype).to(device).permute(2, 1, 0)[:, ::2]
    target.copy_(original)
    for copy in [target, target.contiguous(), target.to(DEVICES["rx580"])]:
        assert torch.equal(copy.cpu().contiguous().view(torch.uint8), original.view(torch.uint8))


@on_both
def test_a_lazy_clone_is_separate(device):
    original = ramp(3, device=device)
    clone = torch._lazy_clone(original)
    original += 1
    assert (original.tolist(), clone.tolist()) == ([1, 2, 3], [0, 1, 2])
    host = torch.zeros(3)
    torch._lazy_clone(host).copy_(original)
    assert not host.any()


@on_both
def test_a_tensor_of_many_dimensions_travels(device):
    original = torch.randn([2] * 14)
    target = torch.zeros([2] * 14).to(device)
    target[..., 1].copy_(original[..., 1])
    original[..., 0] = 0
    assert torch.equal(target.cpu(), original)


@on_each(DISTINCT_DEVICES)
def test_an_upload_takes_its_source_at_once(device):
    source = torch.ones(1000).pin_memory()
    assert source.is_pinned()
    uploaded = source.to(device, non_blocking=True)
    doubled = uploaded * 2
    source.fill_(7)
    uploaded.copy_(source, non_blocking=True)
    source.zero_()
    assert (doubled.sum().item(), uploaded.sum().item()) == (2000, 7000)


def test_only_a_discrete_card_stages_its_copies():
    # Past the size of one staging piece.
    data = torch.randint(0, 255, (40_000_001,), dtype=torch.uint8)
    with counting(DEVICES["gtx1060"]) as moved:
        assert torch.equal(data.to(DEVICES["gtx1060"]).cpu(), data)
    assert moved["staged_bytes"] == 2 * len(data)
    with counting(DEVICES["5700g"]) as moved:
        data.to(DEVICES["5700g"])
    assert moved["staged_bytes"] == (
        0 if torch.pumice.get_device_properties(VULKAN).unified_memory else len(data)
    )


@on_both
def test_resize_keeps_the_contents(device):
    x = ramp(6, device=device)
    assert x.resize_(4, 5).flatten()[:6].tolist() == [0, 1, 2, 3, 4, 5]
    assert x.resize_(2).tolist() == [0, 1]


@pytest.mark.parametrize(
    "values",
    [
        torch.randn(2, 3),
        torch.tensor([1e-9, torch.nan, 0]),
        torch.arange(2000),
        torch.tensor(True),
        torch.empty(0),
        torch.randn(3).half(),
    ],
    ids=["float", "scientific", "long", "scalar", "empty", "half"],
)
def test_printing(values):
    def numbers(tensor):
        return repr(tensor).replace(f"device='{tensor.device}'", "").translate({ord(c): None for c in " \n,"})

    assert "device='pumice:0'" in repr(values.to(DEVICE))
    for device in DEVICE, DEVICES["wsl2"]:
        assert numbers(scattered(values, 1, device)) == numbers(values)


def test_second_derivatives_and_gradient_accumulation():
    def program(device):
        x = (ramp(7, device=device) / 7).requires_grad_()
        (slope,) = torch.autograd.grad((x.tanh() * x).sum(), x, create_graph=True)
        slope.sum().backward()
        x[2:5].exp().mean().backward()
        return [x.grad]

    assert_same_as_cpu(program)


def test_the_generated_methods():
    x = torch.ones(2).pumice()
    assert x.is_pumice
    assert torch.nn.Linear(2, 2).pumice(1).weight.device == torch.device("pumice:1")


@pytest.mark.parametrize(
    ("dtype", "device"), [(torch.float32, "cpu"), (torch.float32, "vulkan"), (torch.bfloat16, "wsl2")]
)
def test_a_linear_layer_under_inference_mode(dtype, device):
    layer, x = torch.nn.Linear(12, 5, dtype=dtype), torch.randn(2, 3, 12, dtype=dtype)
    expected = torch.nn.functional.linear(x.double(), layer.weight.double(), layer.bias.double()).to(dtype)
    with torch.inference_mode():
        torch.testing.assert_close(layer.to(DEVICES[device])(x.to(DEVICES[device])).cpu(), expected)


@pytest.mark.parametrize("shape", [(2, 1, 6, 6), (8, 4, 1, 1), (1, 1, 1, 1), (1, 3, 1, 5)])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_dimension_of_size_one_keeps_its_mark_of_channels_last(shape, memory_format):
    def program(device):
        x = torch.ones(shape, device=device).to(memory_format=memory_format)
        return x / 4, x + x, x.relu(), x * torch.ones(shape, device=device)

    assert_same_as_cpu(program)
