"""A size of zero, in any dimension that the CPU allows, forward and backward."""

import itertools
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, results_of

# Each has the shapes of its inputs, in letters. Every letter is 2, or 0.
CASES = {
    "conv1d": (partial(F.conv1d, padding=1), "ncw kc2 k"),
    "conv2d": (partial(F.conv2d, padding=1), "nchw kc22 k"),
    "conv2d, strided": (partial(F.conv2d, padding=1, stride=2), "nchw kc22"),
    "conv2d, grouped": (partial(F.conv2d, groups=2), "n4hw k211 k"),
    "conv3d": (partial(F.conv3d, padding=1), "nc2hw kc222 k"),
    "conv_transpose2d": (F.conv_transpose2d, "nchw ck22 k"),
    "linear": (F.linear, "nmc kc k"),
    "bilinear": (F.bilinear, "na nb kab k"),
    "baddbmm": (torch.baddbmm, "nmk nmc nck"),
    "addbmm": (torch.addbmm, "mk nmc nck"),
    "addmv": (torch.addmv, "m mc c"),
    "attention": (F.scaled_dot_product_attention, "nhqd nhkd nhke"),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True), "nc3w c c"),
    "instance_norm": (lambda x, w, b: F.instance_norm(x, weight=w, bias=b), "nc3w c c"),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), "nc3 c3 c3"),
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w), "nc c"),
    "group_norm": (lambda x, w, b: F.group_norm(x, 1, w, b), "nc3 c c"),
    "prelu": (F.prelu, "ncw c"),
    "glu": (F.glu, "nc"),
    "max_pool2d": (partial(F.max_pool2d, kernel_size=2, padding=1), "nchw"),
    "max_pool3d": (partial(F.max_pool3d, kernel_size=2, padding=1), "nc2hw"),
    "avg_pool2d": (partial(F.avg_pool2d, kernel_size=2, padding=1), "nchw"),
    "avg_pool3d": (partial(F.avg_pool3d, kernel_size=2, padding=1), "nc2hw"),
    "adaptive_avg_pool2d": (lambda x, like: F.adaptive_avg_pool2d(x, like.shape), "nc33 hw"),
    "adaptive_max_pool2d": (lambda x, like: F.adaptive_max_pool2d(x, like.shape), "nc33 hw"),
    "nearest": (partial(F.interpolate, size=3), "nchw"),
    "bilinear resize": (partial(F.interpolate, size=3, mode="bilinear"), "nchw"),
    "reflect": (partial(F.pad, pad=(1, 1), mode="reflect"), "ncw"),
    "replicate": (partial(F.pad, pad=(9, 9), mode="replicate"), "ncw"),
    "grid_sample": (partial(F.grid_sample, align_corners=False), "nc22 nhw2"),
    "unfold": (partial(F.unfold, kernel_size=2), "nchw"),
    "fold": (partial(F.fold, output_size=2, kernel_size=1), "nc4"),
    "channel_shuffle": (partial(F.channel_shuffle, groups=2), "n4hw"),
    "softmax": (partial(F.softmax, dim=1), "ncw"),
    "log_softmax": (partial(F.log_softmax, dim=1), "ncw"),
    "logsumexp": (partial(torch.logsumexp, dim=1), "ncw"),
    "cumprod": (partial(torch.cumprod, dim=1), "ncw"),
    "cummax": (lambda x: x.cummax(1).values, "ncw"),
    "sort": (lambda x: x.sort(1).values, "ncw"),
    "median": (lambda x: x.median(1).values, "ncw"),
    "prod": (partial(torch.prod, dim=1), "ncw"),
    "norm": (partial(torch.linalg.vector_norm, dim=1), "ncw"),
    "cdist": (partial(torch.cdist, p=1), "nac nbc"),
    "embedding": (lambda table, like: F.embedding(torch.ones_like(like).long(), table), "3c nw"),
    "embedding_bag": (lambda table, like: F.embedding_bag(torch.ones_like(like).long(), table), "3c nw"),
    "index": (lambda x, like: x[:, torch.ones_like(like).long()], "n3c w"),
    "gather": (lambda x, like: x.gather(1, torch.ones_like(like).long()), "n3 nw"),
    "masked_select": (lambda x: x[x > 0], "nc"),
    "cross_entropy": (lambda x, like: F.cross_entropy(x, torch.ones_like(like).long()), "n3w nw"),
    "mse_loss": (F.mse_loss, "nc nc"),
    "multi_margin_loss": (
        lambda x, like: F.multi_margin_loss(x, torch.ones_like(like).long(), reduction="none"),
        "n3 n",
    ),
    "multilabel_margin_loss": (
        lambda x: F.multilabel_margin_loss(x, torch.ones_like(x).long(), reduction="none"),
        "n3",
    ),
    "gru_cell": (torch.gru_cell, "nc n2 6c 62"),
}


def inputs_with_zeros(shapes):
    letters = sorted(set(filter(str.isalpha, shapes)))
    for zeros in itertools.chain(*(itertools.combinations(letters, count) for count in (1, 2))):
        sizes = {letter: 0 if letter in zeros else 2 for letter in letters}
        yield [torch.randn([int(sizes.get(each, each)) for each in shape]) for shape in shapes.split()]


@pytest.mark.parametrize("name", CASES)
def test_empty_inputs_give_the_cpus_results_and_gradients(name):
    function, shapes = CASES[name]
    taken = 0
    for inputs in inputs_with_zeros(shapes):
        try:
            expected = results_of(function, [x.clone() for x in inputs], differentiate=True)
        except (RuntimeError, IndexError, ValueError):
            continue
        taken += 1
        title = [list(x.shape) for x in inputs]
        for device in BOTH:
            actual = results_of(function, [x.to(device) for x in inputs], differentiate=True)
            torch.testing.assert_close(
                actual,
                expected,
                check_device=False,
                equal_nan=True,
                msg=lambda text, title=title: f"{title}: {text}",
            )
    assert taken
