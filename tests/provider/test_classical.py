"""Random trees and pools of n-grams, against the CPU provider."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import pumice.onnx
from onnx_models import assert_same, cpu_session, model_of


def results_of_node(op_type, x, domain="", **attributes):
    """Pumice's, and the CPU provider's."""
    model = model_of("", {"x": x})
    model.graph.node.append(helper.make_node(op_type, ["x"], ["y"], domain=domain, **attributes))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
    session, reference = (make(model.SerializeToString()) for make in (pumice.onnx.session, cpu_session))
    assert pumice.onnx.cpu_nodes(session) == []
    return session.run(None, {"x": x}), reference.run(None, {"x": x})


@pytest.mark.parametrize("aggregate", [0, 1], ids=["mean", "sum"])
def test_trees(aggregate):
    rng, trees = np.random.default_rng(aggregate), 4
    # Each tree has seven branches, of which the last four end in two leaves.
    branches = np.arange(7 * trees)
    tree, place = np.divmod(branches, 7)
    ends = place >= 3
    first_child = np.where(ends, 8 * tree + 2 * (place - 3), 7 * tree + 2 * place + 1)
    x = rng.choice([0, 1, 2, 3, np.nan], (60, 5)).astype(np.float32)
    results = results_of_node(
        "TreeEnsemble",
        x,
        "ai.onnx.ml",
        aggregate_function=aggregate,
        n_targets=3,
        tree_roots=branches[::7].tolist(),
        nodes_featureids=rng.integers(5, size=len(branches)).tolist(),
        nodes_modes=numpy_helper.from_array(rng.integers(6, size=len(branches), dtype=np.uint8)),
        nodes_splits=numpy_helper.from_array(rng.integers(4, size=len(branches)).astype(np.float32)),
        nodes_missing_value_tracks_true=rng.integers(2, size=len(branches)).tolist(),
        nodes_truenodeids=first_child.tolist(),
        nodes_falsenodeids=(first_child + 1).tolist(),
        nodes_trueleafs=ends.astype(int).tolist(),
        nodes_falseleafs=ends.astype(int).tolist(),
        leaf_targetids=rng.integers(3, size=8 * trees).tolist(),
        leaf_weights=numpy_helper.from_array(rng.standard_normal(8 * trees, np.float32)),
    )
    assert_same(*results)


@pytest.mark.parametrize(
    ("mode", "shape"), [("TF", (3, 50)), ("IDF", (9,)), ("TFIDF", (2, 40)), ("TF", (2, 1))]
)
def test_ngrams(mode, shape):
    rng = np.random.default_rng(0)
    x, weights, columns = rng.integers(-1, 4, shape), rng.random(6, np.float32), [5, 0, 1, 3, 2, 4]
    attributes = {
        "mode": mode,
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 2,
        "pool_int64s": [2, -1, 0, 1, 2, 2, 2, 2, 0, 1, 0, -1],
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": columns,
    }
    _, (expected,) = results_of_node("TfIdfVectorizer", x, **attributes)
    # As ONNX specifies. Older CPU providers take the weights in the order of the output.
    expected[..., columns] *= 1 if mode == "TF" else weights
    got, _ = results_of_node("TfIdfVectorizer", x, weights=weights.tolist(), **attributes)
    assert_same(got, [expected])
