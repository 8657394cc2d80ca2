"""When Vulkan takes Winograd's method, and its larger tile. test_convolution.py has the smaller."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

import cpu_cases
from harness import DEVICES, VULKAN, alone, kernels_of, preferring, run_script, small_integers
from pumice import _core


@pytest.mark.parametrize(("name", "card"), [("wide winograd-4", "rx580"), ("winograd-4", "vulkan")])
def test_the_larger_tile_rounds_as_little_as_the_cpu_devices_must(name, card):
    case = cpu_cases.CASES[name]
    cpu_cases.assert_right(name, cpu_cases.run(case, DEVICES[card], case.dtype))


def assert_has_every_term(function, shapes, method, device, memory_format=torch.contiguous_format):
    """Returns the number of products that `method` took."""
    image, weight, bias = (small_integers(*shape, dtype=torch.float32) for shape in [*shapes, shapes[1][:1]])
    image = image.contiguous(memory_format=memory_format)
    convolve = partial(function, image.to(device), weight.to(device), bias.to(device))
    with preferring(device, method, convolve):
        distance = 1 / 16 if method == "winograd-4" else 0
        torch.testing.assert_close(convolve().cpu(), function(image, weight, bias), rtol=0, atol=distance)
        return kernels_of(convolve, device).count("matmul")


@pytest.mark.parametrize(
    ("sizes", "padding", "memory_format"),
    [([7, 6], (0, 2), torch.channels_last), ([1, 9], (4, 0), torch.contiguous_format)],
    ids=["channels-last", "contiguous"],
)
def test_tiles_that_hang_over_the_edges(sizes, padding, memory_format):
    function = partial(F.conv2d, padding=padding, groups=2)
    shapes = [3, 32, *sizes], [40, 16, 3, 3]
    assert assert_has_every_term(function, shapes, "winograd-4", DEVICES["gtx1060"], memory_format) == 1


@pytest.mark.parametrize("method", ["winograd", "winograd-4"])
def test_a_large_image_goes_in_pieces(method):
    shapes = [1, 16, 301, 230], [16, 16, 3, 3]
    assert assert_has_every_term(partial(F.conv2d, padding=1), shapes, method, VULKAN) == 2


@pytest.mark.parametrize(
    ("card", "image", "is_differentiated", "expected"),
    [
        ("gtx1060", [32, 256, 28, 28], False, "winograd-4"),
        ("gtx1060", [32, 256, 28, 28], True, "winograd"),
        ("rx7900", [1, 512, 128, 128], False, "winograd-4"),
        # With few channels, or few pixels, the points take longer to move than they save.
        ("rx7900", [32, 64, 56, 56], False, "product"),
        ("gtx1060", [1, 512, 7, 7], False, "product"),
    ],
    ids=str,
)
def test_a_gpus_default(card, image, is_differentiated, expected):
    weight = torch.empty(image[1], image[1], 3, 3, device=DEVICES[card], requires_grad=is_differentiated)

    def queue_and_drop():
        F.conv2d(weight.new_empty(image), weight, padding=1)

    choices = _core.survey(DEVICES[card].index, queue_and_drop)
    (candidates,) = (offered for problem, offered in choices.items() if "convolution" in problem)
    assert candidates[0] == expected


def test_neither_the_setting_nor_a_narrow_dtype_leaves_it_a_candidate():
    def choices(dtype, device):
        image, weight = (torch.empty(256, 256, side, side, dtype=dtype, device=device) for side in (16, 3))
        return _core.survey(device.index, lambda: F.conv2d(image, weight).shape)

    assert choices(torch.float32, DEVICES["rx7900"])
    assert not choices(torch.float16, DEVICES["rx7900"])
    source = """
        image, weight = (torch.empty(256, 256, side, side, device="pumice") for side in (16, 3))
        assert not pumice._core.survey(0, lambda: torch.conv2d(image, weight).shape)
    """
    run_script(source, **alone(DEVICES["gtx1060"]), PUMICE_WINOGRAD=0)
