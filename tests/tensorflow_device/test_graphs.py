"""Functions with control flow, lists and several devices, and what the graph pass does to them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from placing import DEVICE, counting, floats_only_on_the_device
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from processes import run_python

POINTS = np.random.default_rng(0).standard_normal((5, 4), np.float32)


def branching(x):
    return tf.sin(x) * 2 if tf.reduce_sum(x) > 0 else tf.exp(x)


def choosing(x):
    choice = tf.argmax(x[0, :3], output_type=tf.int32)
    return tf.switch_case(choice, [lambda: x * x, lambda: tf.tanh(x), lambda: x + 1]) * x


def looping_until_small(x):
    while tf.norm(x) > 0.5:
        x = tf.tanh(x) * 0.7
    return x


def nesting(x):
    total = tf.zeros([4])
    for row in x:
        for power in tf.range(3):
            total += row ** tf.cast(power, tf.float32) if row[0] > 0 else tf.cos(total)
    return total


def listing(x):
    rows = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    for index in tf.range(5):
        rows = rows.write(index, x[index] * x[4 - index])
    return rows.stack() + rows.gather([4, 0, 3, 2, 1]) + tf.reshape(rows.concat(), [5, 4])


def scanning(x):
    return tf.scan(lambda total, row: tf.tanh(total) + row, x) + tf.map_fn(tf.nn.softmax, x)


def vectorizing(x):
    return tf.vectorized_map(lambda row: tf.tensordot(row, row, 0), x)


def masking(x):
    kept = tf.boolean_mask(x, x[:, 0] > 0)
    return kept / tf.cast(tf.shape(kept)[0], x.dtype)


def across_devices(x):
    with tf.device(DEVICE.replace("0", "1") if "CPU" not in tf.constant(0.0).device else "/CPU:0"):
        square = tf.matmul(x, x, transpose_b=True)
    return tf.nn.relu(square) @ x


@pytest.mark.parametrize(
    "function",
    [
        branching,
        choosing,
        looping_until_small,
        nesting,
        listing,
        scanning,
        vectorizing,
        masking,
        across_devices,
    ],
)
def test_values_and_gradients_are_the_cpus(function):
    def with_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
            loss = tf.reduce_sum(y * y)
        return y, tf.convert_to_tensor(tape.gradient(loss, x))

    traced = tf.function(with_gradient)
    with floats_only_on_the_device():
        traced(tf.constant(POINTS))
    for points in POINTS, -POINTS:
        with tf.device("/CPU:0"):
            expected = with_gradient(tf.constant(points))
        for result in with_gradient(tf.constant(points)), traced(tf.constant(points)):
            for got, wanted in zip(result, expected, strict=True):
                assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
def test_a_chain_is_one_kernel(wrap):
    chain, x = wrap(lambda x: tf.sigmoid(tf.exp(x) * x + x)), tf.identity(POINTS)
    chain(x).numpy()
    with counting() as moved:
        _kept = chain(x)
    assert (moved["dispatches"], moved["plans"]) == (1, 0)


def test_threads_share_a_function_and_a_variable():
    total = tf.Variable(tf.zeros([5, 4]))

    @tf.function
    def add(x):
        total.assign_add(x)
        return tf.reduce_sum(x * x)

    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda number: float(add(tf.fill([5, 4], float(number)))), range(100)))
    assert sums == [20 * number**2 for number in range(100)]
    assert_allclose(total, np.full((5, 4), sum(range(100))))


def test_a_model_that_was_saved_for_xla_loads(tmp_path):
    source = f"""if True:
        import tensorflow as tf
        model = tf.Module()
        model.scale = tf.Variable(3.0)
        inner = tf.function(lambda x: tf.sin(x) * model.scale, jit_compile=True)
        model.outer = tf.function(lambda x: inner(x) + 1, [tf.TensorSpec([None, 4])], jit_compile=True)
        tf.saved_model.save(model, {str(tmp_path)!r}, signatures=model.outer)"""
    run_python("-c", source)
    model = tf.saved_model.load(tmp_path)
    with floats_only_on_the_device():
        results = [model.outer(POINTS), *model.signatures["serving_default"](tf.constant(POINTS)).values()]
    assert_allclose(results, [np.sin(POINTS) * 3 + 1] * 2, atol=1e-6)


def test_reads_are_merged_only_where_no_write_parts_them():
    count = tf.Variable(2.0)

    @tf.function
    def powers():
        before = [tf.pow(3.0, count + 1) for _ in range(4)]
        count.assign_add(1)
        return [*before, tf.pow(3.0, count + 1), tf.pow(2.0, count + 1)]

    assert_allclose(powers(), [27, 27, 27, 27, 81, 16], 1e-6)
    with counting() as moved:
        powers()
    assert moved["nodes"] == 6


def test_a_session_may_feed_a_constant():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, offset = tf.compat.v1.placeholder(tf.float32, [2]), tf.constant([1, 2])
        total = tf.cast(x, tf.int32) + offset
        assert session.run(total, {x: [1, 1], offset: [10, 20]}).tolist() == [11, 21]


def test_a_session_needs_nothing_that_leads_to_what_is_fed():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, y = (tf.compat.v1.placeholder(tf.float32, [1, 1]) for _ in range(2))
        hidden = x @ x @ x
        assert session.run(hidden @ (y @ y @ y), {hidden: [[3]], y: [[2]]}) == 24


def test_a_node_may_have_the_name_that_a_constants_twin_would():
    @tf.function
    def scaled(x):
        whole, scale = tf.cast(x, tf.int32), tf.constant([2, 3], name="scale")
        with tf.name_scope("scale/"):
            return whole * scale, tf.square(whole, name="on_device"), tf.abs(whole, name="wide")

    assert_allclose(scaled(tf.constant([4.0, -5.0])), [[8, -15], [16, 25], [4, 5]])


def test_a_frozen_graph_asks_for_none_of_our_kernels():
    @tf.function
    def doubled(x):
        with tf.device(DEVICE):
            return tf.cast(x, tf.int32) * 2

    frozen = convert_variables_to_constants_v2(doubled.get_concrete_function(tf.TensorSpec([2])))
    assert not [node.name for node in frozen.graph.as_graph_def().node if "_kernel" in node.attr]


def test_mirrored_replicas_sum_their_values():
    strategy = tf.distribute.MirroredStrategy()

    def summed():
        replica = tf.distribute.get_replica_context()
        return replica.all_reduce("sum", tf.cast(replica.replica_id_in_sync_group, tf.float32) + POINTS)

    results = strategy.experimental_local_results(tf.function(lambda: strategy.run(summed))())
    assert_allclose(results, [2 * POINTS + 1] * 2, atol=1e-6)


def test_a_session_runs_a_graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4])
        weights = tf.compat.v1.get_variable("weights", initializer=tf.ones([4, 1]))
        step = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x @ weights))
        session.run(tf.compat.v1.global_variables_initializer())
        with tf.device(DEVICE):
            doubled = 2 * weights
        session.run(step, {x: POINTS})
        assert_allclose(session.run(doubled)[:, 0], 2 - 0.2 * POINTS.sum(0), rtol=1e-6)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "traced"])
def test_strictness_names_a_fallback(wrap):
    x = tf.identity(POINTS[:4])
    with pytest.raises((NotImplementedError, tf.errors.InvalidArgumentError), match="Eig cannot run on"):
        wrap(lambda x: tf.abs(tf.linalg.eig(x + 1)[0]))(x)
    assert_allclose(x + 1, POINTS[:4] + 1)


@pytest.mark.parametrize(
    "bounds", [(0, 2**60 + 1, 2**59), (2**62, -(2**62) - 1, -(2**61)), (-(2**63), 2**63 - 1, 2**62)]
)
def test_a_range_of_int64_has_an_exact_length(bounds):
    with tf.device(DEVICE):
        result = tf.range(*bounds, dtype=tf.int64)
    assert "CPU" not in result.device
    assert result.numpy().tolist() == list(range(*bounds))
