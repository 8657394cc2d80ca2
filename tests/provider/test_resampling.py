"""Where rounding decides which input an output takes, the provider takes the CPU provider's."""

from fractions import Fraction

import numpy as np
import pytest

import pumice.onnx
from onnx_models import assert_matches_cpu_provider, assert_same, cpu_session, floats, model_of


def exact_place(transformation, index, old, new):
    if transformation == "align_corners":
        return Fraction(index * (old - 1), new - 1)
    centre = Fraction(0 if transformation == "asymmetric" else 1, 2)
    return (index + centre) * old / new - centre


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize(
    "transformation",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
def test_resize_takes_the_same_nearest_input(transformation, rounding):
    options = f'nearest_mode = "{rounding}", coordinate_transformation_mode = "{transformation}"'

    def inputs(old, new):
        return {"x": np.arange(old, dtype=np.float32), "sizes": np.array([new])}

    model = model_of(f'y = Resize <{options}> (x, "", "", sizes)', inputs(1, 1))
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 1
    ours, theirs = (make(model.SerializeToString()) for make in (pumice.onnx.session, cpu_session))
    assert pumice.onnx.cpu_nodes(ours) == []
    for old in 1, 2, 3, 14, 26:
        for new in range(1, 100):
            (got,), (expected,) = (session.run(None, inputs(old, new)) for session in (ours, theirs))
            # Older CPU providers miss a tie that rounding has moved.
            for index in np.flatnonzero(got != expected):
                place = exact_place(transformation, int(index), old, new)
                assert place.denominator == 2
                expected[index] = place + {"round_prefer_ceil": 0.5, "round_prefer_floor": -0.5}[rounding]
            assert_same([got], [expected], tolerance=0)


@pytest.mark.parametrize(
    ("old", "new", "side", "index", "expected"), [(14, 19, "floor", 9, 6), (20, 6, "ceil", 4, 15)]
)
def test_resize_sees_a_tie_that_rounding_has_moved(old, new, side, index, expected):
    inputs = {"x": np.arange(old, dtype=np.float32)}
    body = f'y = Resize <nearest_mode = "round_prefer_{side}"> (x, "", "", sizes)'
    model = model_of(body, inputs, sizes=np.array([new]))
    assert pumice.onnx.session(model.SerializeToString()).run(None, inputs)[0][index] == expected


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [0, 1])
def test_grid_sample_breaks_the_same_ties(padding, aligned):
    body = (
        f'y = GridSample <mode = "nearest", padding_mode = "{padding}", align_corners = {aligned}> (x, grid)'
    )
    for size in 4, 5, 7, 12:
        halves = np.arange(-2 * size, 3 * size) + 0.5
        units = halves * 2 / (size - 1) - 1 if aligned else (halves * 2 + 1) / size - 1
        grid = np.stack([units, units[::-1]], -1)[None, None].astype(np.float32)
        image = np.arange(1, size * size + 1, dtype=np.float32).reshape(1, 1, size, size)
        assert_matches_cpu_provider(body, {"x": image, "grid": grid})


@pytest.mark.parametrize(
    "options", ['nearest_mode = "floor"', 'mode = "linear"', 'mode = "linear", antialias = 1']
)
@pytest.mark.parametrize("scales", [[1.1, 1.1], [2, 1.1]], ids=str)
def test_a_scale_that_leaves_a_size_as_it_was(options, scales):
    body = f'y = Resize <{options}> (x, "", scales)'
    assert_matches_cpu_provider(body, {"x": floats(1, 2, 3, 5)}, scales=np.float32([1, 1, *scales]))
