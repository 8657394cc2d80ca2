"""The C API's operations and programs. `tests/embedding` has what needs an application's own device."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from c_api import DTYPES, Graph, StatusError, signatures
from c_api_cases import GROUPS, IMAGE, X, Y, gradients
from harness import CPU_DEVICE, DEVICE, DEVICES, ROOT, alone, counting, on_both, run_script
from processes import SUPPORT

CASES = {name: (operands, options) for group in GROUPS.values() for name, operands, options, _ in group}
RANDOM = {"uniform", "normal", "dropout"}
INVALID_ARGUMENT, UNSUPPORTED, OUT_OF_MEMORY = 1, 2, 3


@on_both
@pytest.mark.parametrize("group", GROUPS)
def test_operations_match_pytorch(group, device):
    graph, outputs, expected = Graph(device), [], {}
    for name, operands, options, results in GROUPS[group]:
        wanted = results if isinstance(results, tuple) else [results]
        outputs += graph(name, *operands, results=len(wanted), **options)
        expected |= {f"{name} {number}": result for number, result in enumerate(wanted, len(expected))}
    torch.testing.assert_close(dict(zip(expected, graph.compile(*outputs).run(), strict=True)), expected)


@on_both
def test_a_finite_mask_over_a_whole_row_shares_its_gradient_among_the_keys(device):
    graph = Graph(device)
    heads, mask = torch.randn(3, 1, 1, 4, 2).unbind(), torch.full([4, 4], -1e9)
    saved = graph("attention", *heads, mask, results=2)
    gradients = graph("attention_gradient", torch.ones(1, 1, 4, 2), *heads, *saved, mask, results=3)
    torch.testing.assert_close(graph.compile(*gradients).run()[2], torch.ones(1, 1, 4, 2))


@on_both
def test_random_operations(device):
    graph = Graph(device)
    draws = [graph(name, shape=[10_000], seed=1) for name in ("uniform", "normal")]
    dropped = graph("dropout", torch.ones(10_000), probability=0.2, results=2)
    uniform, normal, scaled, kept = graph.compile(*draws, *dropped).run()
    assert [uniform.mean(), normal.std(), kept.float().mean()] == pytest.approx([0.5, 1, 0.8], abs=0.03)
    assert torch.equal(scaled, kept * 1.25)


def test_every_operation_is_tested_and_in_the_manual():
    assert set(signatures()) == set(CASES) | RANDOM
    manual = (ROOT / "docs" / "c-api.md").read_text(encoding="utf-8")
    for name, signature in signatures().items():
        assert f"`{signature}`" in manual or (f"`{name}`" in manual and ";" not in signature)


@pytest.mark.parametrize("profile", ["cpu", "vulkan", "wsl2"])
def test_an_operation_takes_a_dtype_just_when_it_says_so(profile):
    graph = Graph(DEVICES[profile])
    for name, (operands, options) in CASES.items():
        for dtype in DTYPES if operands and name != "where" else []:
            alike = [x.to(dtype) if x is not None and x.dtype == operands[0].dtype else x for x in operands]
            if graph.supports(name, dtype):
                graph(name, *alike, **options)
            else:
                with pytest.raises(StatusError, match=f"^.{UNSUPPORTED}, .it takes no"):
                    graph(name, *alike, **options)


def test_wrong_shapes_and_options_are_errors_and_never_bugs():
    rng = random.Random(0)
    numbers = [0, 1, 2, 3, -1, -7, 0.5, 2**31 - 1, 2**40, float("nan")]
    for name, (operands, options) in [*CASES.items()] * 30:
        shapes = [[rng.choice([1, 2, 4, 6]) for _ in range(rng.randrange(6))] for _ in operands]
        changed = [
            x if x is None or rng.random() < 0.6 else x.new_empty(shape)
            for x, shape in zip(operands, shapes, strict=True)
        ]
        known = signatures()[name].rstrip(")").partition("; ")[2].split(", ")
        odd = {
            key: rng.choices(numbers, k=rng.choice([0, 1, 1, 2, 4]))
            for key in known
            if key and rng.random() < 0.3
        }
        try:
            Graph(DEVICE)(name, *changed, **options | odd)
        except StatusError as error:
            status, message = error.args
            assert status in (INVALID_ARGUMENT, UNSUPPORTED, OUT_OF_MEMORY), (name, message)


def test_a_misspelt_option_gives_the_signature():
    with pytest.raises(StatusError, match=r"no option axis \(in softmax\(input; dim\)\)"):
        Graph(DEVICE)("softmax", X, axis=0)


@pytest.mark.parametrize("profile", ["cpu", "vulkan", "gtx1060"])
def test_constants_are_prepared_once_and_the_rest_is_fused(profile):
    graph = Graph(DEVICES[profile])
    weight = graph("softmax", graph("permute", graph.constant(Y), order=[1, 0]))
    graph("cumsum", weight)
    program = graph.compile(
        graph("relu", graph("sub", graph("matmul", IMAGE, weight), graph.constant(X[:, 0].clone())))
    )
    del graph
    with counting(DEVICES[profile]) as moved:
        (result,) = program.run()
    assert (moved["dispatches"], moved["compiles"]) == (1, 0)
    torch.testing.assert_close(result, (IMAGE @ Y.T.softmax(1) - X[:, 0]).relu())


@on_both
def test_temporaries_share_the_scratch(device):
    graph = Graph(device)
    x = graph.input(torch.ones(64, 64))
    identity = graph.constant(torch.eye(64))
    for _ in range(20):
        x = graph("matmul", x, identity)
    program = graph.compile(x)
    assert program.scratch_size() < 3 * 64 * 64 * 4
    assert program.run()[0].eq(1).all()


@on_both
def test_hundreds_of_updates_take_their_arguments_from_the_scratch(device):
    graph = Graph(device)
    weights = torch.randn(300, 5).unbind()
    rate = graph.input(torch.tensor(0.5))
    results = graph.compile(*(graph("mul", weight, rate) for weight in weights)).run()
    assert torch.equal(torch.stack(results), torch.stack(weights) / 2)


@on_both
def test_threads_share_a_program(device):
    graph = Graph(device)
    program = graph.compile(graph("sum", graph("cumsum", torch.ones(100))))
    with ThreadPoolExecutor(8) as pool:
        sums = pool.map(lambda value: program.run(torch.full([100], float(value)))[0].item(), range(64))
    assert list(sums) == [5050 * value for value in range(64)]


@on_both
def test_a_tile_function_and_its_gradients_match_pytorch(device):
    source = "function (A[M, K], B[N, K]) -> (C) { C[i, j : M, N] = >(A[i, k] * B[j, k]); }"
    output, seed, expected = gradients(lambda a, b: (a[:, None] * b).amax(-1), X, Y)
    graph = Graph(device)
    torch.testing.assert_close(graph.compile(*graph.tile(source, [X, Y], [seed])).run(), [output, *expected])
    with pytest.raises(StatusError, match=rf"^.{INVALID_ARGUMENT}, .*line 1.*K"):
        graph.tile(source, [X, Y.T], [seed])


@on_both
def test_a_forked_child_goes_on_or_on_vulkan_gets_an_error(device):
    run_script(
        f"""
        import os, sys
        import pytest

        sys.path.append({str(SUPPORT)!r})
        from c_api import Graph, StatusError

        graph = Graph(torch.device("pumice:0"))
        program = graph.compile(graph("neg", torch.ones(3)))
        if os.fork() == 0:
            if {device == CPU_DEVICE}:
                assert program.run()[0].tolist() == [-1] * 3
            else:
                with pytest.raises(StatusError, match="forked"):
                    program.run()
            del program, graph
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert program.run()[0].tolist() == [-1] * 3
        """,
        **alone(device),
    )
