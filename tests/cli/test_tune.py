import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from harness import CPU_DEVICE, DEVICE, VULKAN, alone, on_each, run_process, run_script
from pumice import _core
from pumice.devices import in_use
from pumice.tuning.calls import record
from pumice.tuning.search import Search

PROBLEM = "float32 product 1x8x8x600 rows columns"
PRODUCT = """
    a, b = torch.ones(8, 600).to("pumice"), torch.ones(600, 8).to("pumice")
    assert (a @ b).cpu().eq(600).all()
    print(pumice.stats()["split_sums"])
"""


def version_1(winners, device=VULKAN):
    info = in_use()[device.index]
    return json.dumps({"version": 1, "devices": {info.name: {info.driver: winners}}}, indent=2)


def candidates():
    a, b = torch.empty(8, 600, device=VULKAN), torch.empty(600, 8, device=VULKAN)
    return _core.survey(VULKAN.index, lambda: a @ b)[PROBLEM]


@pytest.fixture
def search(device):
    yield Search(seconds=0, announce=str, device=device.index)
    _core.set_winners(device.index, {})


def test_tuning_an_endless_script_adds_to_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, script = tmp_path / "tuning.json", tmp_path / "train.py"
    file.write_text(json.dumps({"version": 1, "devices": {"Other": {"driver": {"problem": "winner"}}}}))
    script.write_text(
        "import torch, pumice.torch\n"
        "a, b = torch.ones(8, 600, device='pumice'), torch.ones(600, 8, device='pumice')\n"
        "import os; os.chdir('..')\n"
        "while True: a @ b\n"
    )
    output = run_process(
        "-m", "pumice", "tune", "--seconds", "0.001", script, PUMICE_TUNING_FILE=file.name, **alone(VULKAN)
    ).stdout
    assert "of 1 problems" in output
    devices, device = json.loads(file.read_text())["devices"], in_use()[VULKAN.index]
    assert devices["Other"] == {"driver": {"problem": "winner"}}
    assert devices[device.name][device.driver][PROBLEM] in candidates()


def test_a_stored_winner_replaces_the_default_even_as_windows_saves_it(tmp_path):
    default, *others = candidates()
    was_split = not default.endswith("/1")
    winner = next(name for name in others if name.endswith("/1") == was_split)
    file = tmp_path / "tuning.json"
    file.write_text(version_1({PROBLEM: winner}), encoding="utf-8-sig", newline="\r\n")
    assert int(run_script(PRODUCT, PUMICE_TUNING_FILE=file, **alone(VULKAN)).stdout) == int(not was_split)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ('{"version": 2}', "version 2"),
        ("[" * 100_000, "nests"),
        ("{\N{LEFT DOUBLE QUOTATION MARK}", "column 2"),
    ],
    ids=["newer", "deep", "curly"],
)
def test_an_unreadable_file_costs_a_warning_and_is_never_overwritten(tmp_path, contents, cause):
    file = tmp_path / "tuning.json"
    file.write_text(contents)
    refusal = run_process("-m", "pumice", "tune", check=False, PUMICE_TUNING_FILE=file)
    assert refusal.returncode == 1
    assert file.read_text() == contents
    for message in refusal.stderr, run_script(PRODUCT, PUMICE_TUNING_FILE=file).stderr:
        assert str(file) in message
        assert cause in message


def test_each_gradient_and_inference_mode_are_recorded():
    layer, image = torch.nn.Conv2d(2, 2, 1).to(DEVICE), torch.ones(1, 2, 3, 3, device=DEVICE)

    def program():
        layer(image.requires_grad_()).sum().backward()
        with torch.inference_mode():
            layer(image[..., :2])

    names = [call.operator.__name__.removesuffix(".default") for call in record(program)]
    assert names == ["convolution", "convolution_backward", "convolution_backward", "convolution"]


@on_each([VULKAN])
def test_each_way_to_convolve_is_checked_with_its_own_products(search, device):
    image, weight = torch.empty(1, 16, 4, 4, device=device), torch.empty(16, 16, 3, 3, device=device)
    (call,) = record(lambda: torch.conv2d(image, weight))
    search.tune(call)
    (methods,) = (contest for problem, contest in search.contests.items() if "convolution" in problem)
    assert set(methods.milliseconds) == {"product", "direct", "winograd", "winograd-4"}
    assert len(search.contests) == 4
    assert not any(contest.wrong for contest in search.contests.values())


@on_each([CPU_DEVICE])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_cpu_device_checks_its_methods_for_all_three_passes(search, device, dtype):
    layer = torch.nn.Conv2d(24, 16, 3, padding=1).to(device, dtype)
    image = torch.empty(8, 24, 56, 56, device=device, dtype=dtype, requires_grad=True)
    for call in record(lambda: layer(image).sum().backward()):
        search.tune(call)
    forward, of_image, of_filter = (set(contest.milliseconds) for contest in search.contests.values())
    assert forward - {"direct"} == of_image == of_filter == {"product", "winograd", "winograd-4"}
    assert not any(contest.wrong for contest in search.contests.values())


@on_each([CPU_DEVICE])
@pytest.mark.parametrize(("error", "wrong"), [(1, 4), (2**-6, 3)])
def test_only_the_inexact_method_may_be_off_and_never_by_a_term(search, device, error, wrong):
    image, weight = torch.ones(1, 16, 8, 8), torch.ones(16, 16, 3, 3)
    search._settle(
        lambda: torch.conv2d(image.to(device), weight.to(device)) + error, torch.conv2d(image, weight)
    )
    (contest,) = search.contests.values()
    assert (len(contest.wrong), "winograd-4" in contest.wrong) == (wrong, error == 1)


def test_the_cpu_device_saves_a_method_and_obeys_a_stored_one(tmp_path):
    file, script = tmp_path / "tuning.json", tmp_path / "convolve.py"
    script.write_text(
        "import torch, pumice.torch\n"
        "image, weight = (torch.ones(shape, device='pumice') for shape in ([2, 32, 8, 8], [32, 32, 3, 3]))\n"
        "y = torch.conv2d(image, weight)\n"
    )
    settings = alone(CPU_DEVICE) | {"PUMICE_TUNING_FILE": file, "COLUMNS": 200}
    assert (
        "of 1 problems"
        in run_process("-m", "pumice", "tune", "--seconds", "0.001", script, **settings).stdout
    )
    device = in_use()[CPU_DEVICE.index]
    (problem,) = json.loads(file.read_text())["devices"][device.name][device.driver]
    for method in "product", "winograd":
        file.write_text(version_1({problem: method}, CPU_DEVICE))
        table = run_process("-m", "pumice", "profile", script, **settings).stdout
        assert (" matmul " in table) == (method == "product")


def test_the_cpu_device_has_nothing_to_choose_for_a_product(tmp_path):
    script = tmp_path / "multiply.py"
    script.write_text("import torch, pumice.torch\na = torch.ones(9, 9, device='pumice')\na @ a\n")
    settings = alone(CPU_DEVICE) | {"PUMICE_TUNING_FILE": tmp_path / "tuning.json", "COLUMNS": 200}
    assert "nothing to choose" in run_process("-m", "pumice", "tune", script, **settings).stdout


@on_each([VULKAN])
def test_a_candidate_with_a_wrong_result_never_wins(search, device):
    a, b = torch.ones(8, 600).to(device), torch.ones(600, 8).to(device)
    right, running = candidates()[-1], []
    search.announce = running.append
    search._settle(
        lambda: a @ b + (not running or not running[-1].endswith(right)), torch.full([8, 8], 600.0)
    )
    contest = search.contests[PROBLEM]
    assert contest.winner == right
    assert math.isinf(contest.milliseconds[contest.default])


def test_processes_that_save_at_once_lose_no_winner(tmp_path):
    file = tmp_path / "tuning.json"

    def save(process):
        source = "from pumice.tuning.saving import save_winners\n"
        source += f"for index in range(200): save_winners({{f'{process} {{index}}': 'winner'}})"
        run_process("-c", source, PUMICE_TUNING_FILE=file)

    with ThreadPoolExecutor() as pool:
        list(pool.map(save, ["first", "second"]))
    assert file.read_text().count("winner") == 400
