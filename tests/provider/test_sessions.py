"""The provider as its users meet it."""

import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from PIL import Image

import pumice
import pumice.onnx
from harness import DEVICES, ENVIRONMENT, NO_DRIVER, PROVIDER_INDICES, ROOT, VULKAN, alone, run_process
from onnx_models import assert_same, cpu_session, floats, model_of, session_of
from pumice import _core
from pumice.cli import main

X = {"x": floats(3, 4, 4)}
BRANCHES = (
    "then_branch = a() => (float[?] p) { s = Cast <to = 8> (d) p = Cast <to = 1> (s) },"
    " else_branch = b() => (float[?] q) { q = Neg (d) }"
)


@pytest.fixture
def _lenient(monkeypatch):
    monkeypatch.setattr(_core, "is_strict", lambda: False)


@pytest.mark.usefixtures("_lenient")
@pytest.mark.parametrize(
    ("body", "left"),
    [
        # Paths around each CPU node join the groups on either side of it.
        (
            "a = Abs (x) d = com.microsoft.Inverse (a) m = ReduceMax <keepdims = 0> (a) e = Mul (d, m)"
            " f = com.microsoft.Inverse (e) y = Add (f, a)",
            ["Inverse", "Inverse"],
        ),
        (
            "d = ReduceSum <keepdims = 0> (x, axes) m = ReduceMax <keepdims = 0> (x)"
            f" c = IsNaN (m) e = If <{BRANCHES}> (c) y = Abs (e)",
            ["Cast", "Cast", "If", "Neg"],
        ),
    ],
)
def test_nodes_that_it_cannot_run_go_to_the_cpu_and_are_listed(body, left):
    inputs = {"x": floats(3, 3, 3, 3)}
    model = model_of(body, inputs, axes=[1, 2, 3]).SerializeToString()
    with pytest.warns(UserWarning, match=f"leaves these nodes to the CPU: .*{left[0]}"):
        session = pumice.onnx.session(model)
    assert sorted(node.op_type for node in pumice.onnx.cpu_nodes(session)) == left
    assert_same(session.run(None, inputs), cpu_session(model).run(None, inputs))
    assert pumice.stats()["dispatches"] >= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_node_on_the_cpu_is_an_error_when_strict(dtype):
    with pytest.raises(
        RuntimeError, match=r"PUMICE_STRICT .* 1 Inverse\n  Inverse: there is no kernel for it$"
    ):
        session_of("y = com.microsoft.Inverse (x)", {"x": floats(3, 3, dtype=dtype)})


def test_float64_is_left_to_the_cpu_on_a_device_without_it():
    with pytest.raises(RuntimeError, match="1 Neg"):
        session_of("y = Neg (x)", {"x": np.ones(2)}, device=DEVICES["wsl2"].index)


def test_a_device_that_is_not_there_is_an_error():
    with pytest.raises(ValueError, match="there is no device pumice:99"):
        session_of("y = Neg (x)", X, device=99)


@pytest.mark.parametrize("device", PROVIDER_INDICES[:3])
def test_bound_tensors_stay_on_the_device_between_runs(device):
    session = session_of("y = Add (x, x)", X, device=device)
    source, target = (pumice.onnx.to_device(array, device) for array in (X["x"], np.zeros_like(X["x"])))
    binding = session.io_binding()
    for _ in range(3):
        binding.bind_ortvalue_input("x", source)
        binding.bind_ortvalue_output("y", target)
        session.run_with_iobinding(binding)
        source, target = target, source
    assert pumice.stats()["host_reads"] == 0
    assert_same([source.numpy()], [X["x"] * 8])


@pytest.mark.parametrize("is_external", [False, True])
def test_add_initializer_replaces_a_weight(is_external, tmp_path):
    path, weights = tmp_path / "model.onnx", {"w": floats(4, 512), "b": floats(512)}
    onnx.save(
        model_of("m = MatMul (x, w) y = Add (m, b)", X, **weights), path, save_as_external_data=is_external
    )
    options, given = ort.SessionOptions(), weights["w"] + 1
    options.add_initializer("w", ort.OrtValue.ortvalue_from_numpy(given))
    assert_same(pumice.onnx.session(path, options).run(None, X), [X["x"] @ given + weights["b"]])


def test_add_initializer_replaces_a_shape_and_a_constant():
    body = "c = Constant <value = float[2] {1, 2}> ()  r = Reshape (x, s)  y = Add (r, c)"
    model, options = model_of(body, X, s=[24, 2]).SerializeToString(), ort.SessionOptions()
    given = {"s": np.array([24, 2]), "c": np.float32([5, 7])}
    for name, array in given.items():
        options.add_initializer(name, ort.OrtValue.ortvalue_from_numpy(array))
    assert_same(pumice.onnx.session(model, options).run(None, X), [X["x"].reshape(24, 2) + given["c"]])


def test_a_session_gives_its_memory_back():
    pumice.onnx.ep_devices()
    _core.submit()
    before = pumice.stats()["device_bytes"]
    session = session_of("y = MatMul (x, w)", X, w=floats(4, 2**18))
    session.run(None, X)
    assert pumice.stats()["device_bytes"] >= before + 2**22
    del session
    assert pumice.stats()["device_bytes"] < before + 2**20


@pytest.mark.parametrize("settings", [alone(VULKAN), NO_DRIVER], ids=["vulkan", "no driver"])
def test_the_library_loads_through_onnx_runtimes_own_calls_with_no_pytorch(tmp_path, settings):
    onnx.save(model_of("y = Neg (x)", X), tmp_path / "model.onnx")
    script = f"""
import sys, numpy, onnxruntime as ort, pumice.onnx
ort.register_execution_provider_library("any name", pumice.onnx.get_library_path())
options = ort.SessionOptions()
ours = [d for d in ort.get_ep_devices() if d.ep_name in pumice.onnx.get_ep_names()]
options.add_provider_for_devices(ours[:1], {{}})
session = ort.InferenceSession({str(tmp_path / "model.onnx")!r}, options)
(output,) = session.run(None, {{"x": numpy.ones((1, 1, 2), "float32")}})
print(output.sum(), pumice.stats()["dispatches"], "torch" in sys.modules)
del session
ort.unregister_execution_provider_library("any name")
"""
    assert run_process("-c", script, **settings).stdout.split() == ["-2.0", "1", "False"]


@pytest.fixture
def doubler(tmp_path):
    """Makes each pixel four."""
    text = """<ir_version: 10, opset_import: ["": 21]>
    doubler (float[batch, 1, 24, 24] x) => (float[batch, 1, 48, 48] y) {
        copies = Concat <axis = 1> (x, x, x, x)  y = DepthToSpace <blocksize = 2> (copies)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "doubler.onnx")
    return tmp_path / "doubler.onnx"


def test_bench_times_a_model_beside_the_cpu_provider(doubler, tmp_path, capsys):
    report = tmp_path / "report.json"
    assert main(["bench", str(doubler), "--dim", "batch=3", "--seconds", "0.02", "--json", str(report)]) == 0
    assert re.search(
        r"x \[3, 1, 24, 24\].*Pumice .* a run.*CPU provider .* a run", capsys.readouterr().out, re.DOTALL
    )
    figures = json.loads(report.read_text())
    assert (figures["differences"], figures["cpu_nodes"]) == ({"y": 0}, {})


def test_bench_names_what_is_wrong_with_a_model_or_its_dimensions(doubler, capsys):
    assert main(["bench", str(doubler), "--dim", "length=3"]) == 1
    assert "no dimension 'length'; it has batch" in capsys.readouterr().err
    doubler.write_text("not a model")
    assert main(["bench", str(doubler)]) == 1
    assert f"Load model from {doubler} failed" in capsys.readouterr().err


def test_the_example_enlarges_a_picture_in_tiles_with_no_seams(doubler, tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(45, 30), dtype=np.uint8)
    Image.fromarray(grey).save(tmp_path / "small.png")
    run_process(
        ROOT / "examples" / "upscale_picture.py",
        doubler,
        tmp_path / "small.png",
        "--output",
        tmp_path / "both.png",
        PUMICE_STRICT=1,
    )
    both = np.asarray(Image.open(tmp_path / "both.png").convert("L"), int)
    assert both.shape == (90, 120)
    # The labels are in the first rows. Pillow's conversion to YCbCr rounds down.
    assert np.abs(both[:, 60:] - grey.repeat(2, 0).repeat(2, 1))[44:].max() <= 1


def test_the_manuals_cpp_runs_a_model(doubler, provider_library, tmp_path):
    manual = (ROOT / "docs" / "onnx.md").read_text(encoding="utf-8")
    (tmp_path / "manual.h").write_text(manual.partition("```cpp")[2].partition("```")[0], encoding="utf-8")
    headers = next((ENVIRONMENT / "include").rglob("onnxruntime_cxx_api.h")).parent
    libraries = ENVIRONMENT / "lib"
    source, program = ROOT / "tests" / "provider" / "from_cpp.cpp", tmp_path / "from_cpp"
    flags = f"-I{tmp_path}", f"-I{headers}", f"-L{libraries}", "-lonnxruntime", f"-Wl,-rpath,{libraries}"
    subprocess.run(["c++", "-std=c++20", source, *flags, "-o", program], check=True)
    output = subprocess.run([program, provider_library, doubler], check=True, capture_output=True, text=True)
    assert output.stdout == f"{3 * 48 * 48}\n"


def test_saving_an_optimised_model_fails_with_a_way_round_that_works(tmp_path):
    model = model_of("w = Exp (v) y = Add (x, w)", X, v=floats(4)).SerializeToString()

    def saving():
        options = ort.SessionOptions()
        options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        return options

    with pytest.raises(Exception, match=r"optimized_model_filepath.*CPU provider at ORT_ENABLE_BASIC"):
        pumice.onnx.session(model, saving())
    reference = ort.InferenceSession(model, saving(), providers=["CPUExecutionProvider"])
    assert_same(pumice.onnx.session(tmp_path / "optimised.onnx").run(None, X), reference.run(None, X))
