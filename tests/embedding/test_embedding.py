"""Projects of their own, in C and C++, that build against the installed library."""

import os
import subprocess

import onnx
import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, BUILD, MOCK_GPU_FOLDER, NO_DRIVER, ON_MOCK_GPU, ROOT, alone, run_process

EXAMPLE = ROOT / "examples" / "embedded_upscaler"
VALIDATING = {"VK_LOADER_LAYERS_ENABLE": "*validation"}


def run(*command, feed=None, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PUMICE_")}
    environment |= {name: str(value) for name, value in settings.items()}
    result = subprocess.run(command, input=feed, env=environment, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout[-4000:] + result.stderr).decode(errors="replace")
    return result


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--component", "library", "--prefix", folder)
    return folder


def built(target, prefix):
    folder = prefix / "build"
    found = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DMOCK_GPU={MOCK_GPU_FOLDER / 'libmock_gpu.so'}"
    run("cmake", "-S", ROOT / "tests" / "embedding", "-B", folder, "-G", "Ninja", *found)
    run("cmake", "--build", folder, "--target", target)
    return next(path for path in folder.rglob(target) if path.is_file())


def test_a_c_program_builds_by_cmake_and_by_pkg_config(prefix):
    program = built("from_c", prefix)
    for settings in *map(alone, BOTH), NO_DRIVER:
        assert run(program, **settings).stdout == b"-2 5\n"
    folder = next(prefix.rglob("pkgconfig"))
    flags = run("pkg-config", "--cflags", "--libs", "pumice", PKG_CONFIG_PATH=folder).stdout.decode().split()
    run("cc", ROOT / "tests" / "embedding" / "from_c.c", *flags, "-o", prefix / "by_pkg_config")
    assert run(prefix / "by_pkg_config", LD_LIBRARY_PATH=folder.parent).stdout == b"-2 5\n"


def test_the_manuals_program_runs(prefix):
    manual = (ROOT / "docs" / "c-api.md").read_text(encoding="utf-8")
    source = manual.partition("```cpp")[2].partition("```")[0]
    library = next(prefix.rglob("libpumice.so"))
    (prefix / "manual.cpp").write_text(source, encoding="utf-8")
    run("c++", "-std=c++20", f"-I{prefix}/include", prefix / "manual.cpp", library, "-o", prefix / "manual")
    run(prefix / "manual", LD_LIBRARY_PATH=library.parent)


def test_the_manuals_direct3d_lines_are_the_examples():
    manual = (ROOT / "docs" / "c-api.md").read_text(encoding="utf-8")
    example = "".join((ROOT / "examples" / "direct3d12" / "main.cpp").read_text(encoding="utf-8").split())
    _, setup, frame = (block.partition("```")[0] for block in manual.split("```cpp")[1:])
    assert "".join(setup.split()) in example
    assert "".join(frame.split()) in example


def test_recording_into_an_applications_command_buffer(prefix):
    program = built("recording", prefix)
    run(program, **ON_MOCK_GPU)
    assert b"Validation" not in run(program, **VALIDATING).stdout


def test_sharing_memory_and_fences(prefix):
    program = built("sharing", prefix)
    # Beneath the mock, the validation layer sees the barriers and the submits.
    on_mock = ON_MOCK_GPU | {
        "VK_ADD_LAYER_PATH": os.pathsep.join([str(MOCK_GPU_FOLDER), os.environ["VK_ADD_LAYER_PATH"]]),
        "VK_INSTANCE_LAYERS": os.pathsep.join(["VK_LAYER_PUMICE_mock_gpu", "VK_LAYER_KHRONOS_validation"]),
    }
    for tests, settings in {"RealDriver": VALIDATING, "Mock": on_mock, "CpuDevice": NO_DRIVER}.items():
        output = run(program, f"--gtest_filter={tests}*", **settings).stdout
        assert b"[       OK ]" in output
        assert b"Validation" not in output


def upscale_in_pytorch(model, frames):
    """`frames` are (frame, y, x, RGBA)."""
    weights = [torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer]
    named = dict(zip((tensor.name for tensor in model.graph.initializer), weights, strict=True))
    layers = [[named[name] for name in node.input[1:]] for node in model.graph.node if node.op_type == "Conv"]

    def luma(image):
        return F.conv2d(image, torch.tensor([0.299, 0.587, 0.114, 0]).view(1, 4, 1, 1))

    image = frames.permute(0, 3, 1, 2) / 255
    x = F.conv2d(luma(image), *layers[0], padding="same")
    for layer in layers[1:]:
        x = F.conv2d(x.relu(), *layer, padding="same")
    scale = round(x.size(1) ** 0.5)
    large = F.interpolate(image, scale_factor=scale, mode="bilinear")
    large[:, :3] += F.pixel_shuffle(x, scale) - luma(large)
    return large.clamp(0, 1).permute(0, 2, 3, 1) * 255


def check_upscaler(prefix, model_file, frames):
    run_process(EXAMPLE / "export_weights.py", model_file, prefix / "weights")
    size = f"{frames.size(2)}x{frames.size(1)}"
    command = built("upscaler", prefix), prefix / "weights", size
    result = run(*command, feed=frames.numpy().tobytes(), **VALIDATING)
    expected = upscale_in_pytorch(onnx.load(model_file), frames)
    got = torch.frombuffer(bytearray(result.stdout), dtype=torch.uint8).view(expected.shape)
    # Half a level is the rounding to bytes.
    torch.testing.assert_close(got.float(), expected, rtol=0, atol=0.51)
    return result.stderr.decode()


def test_the_upscaler_matches_pytorch(prefix):
    nodes, weights = [], []
    for layer, shape in enumerate([(8, 1, 5, 5), (4, 8, 3, 3)]):
        arrays = {f"w{layer}": torch.randn(shape) / 8, f"b{layer}": torch.rand(shape[0])}
        weights += [onnx.numpy_helper.from_array(array.numpy(), name) for name, array in arrays.items()]
        nodes += [onnx.helper.make_node("Relu", ["y0"], ["x1"])] * layer
        nodes += [onnx.helper.make_node("Conv", [f"x{layer}", *arrays], [f"y{layer}"])]
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph(nodes, "espcn", [], [], weights)), prefix / "model.onnx"
    )
    frames = torch.randint(256, (3, 27, 50, 4), dtype=torch.uint8)
    assert "3 frames of 50x27 to 100x54" in check_upscaler(prefix, prefix / "model.onnx", frames)


@pytest.mark.conformance
def test_the_upscaler_matches_pytorch_with_trained_weights_at_540p(prefix, request):
    model = (
        (request.config.getoption("--data") or ROOT / "data") / "super-resolution" / "super_resolution.onnx"
    )
    smooth = F.interpolate(torch.rand(5, 4, 54, 96), scale_factor=10, mode="bilinear")
    print(check_upscaler(prefix, model, (smooth * 255).byte().permute(0, 2, 3, 1).contiguous()))
