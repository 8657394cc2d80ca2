"""Takes the weights of an ESPCN that works on brightness from an ONNX file, for the upscaler.

The file holds the number of layers, and then each layer's shape, weight and bias, as int64 and float32.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("weights", type=Path)
    options = parser.parse_args()

    graph = onnx.load(options.model).graph
    layers = [node for node in graph.node if node.op_type == "Conv"]
    if not layers or sum(node.op_type == "Relu" for node in graph.node) != len(layers) - 1:
        parser.error(f"{options.model} is not a chain of convolutions with ReLU between them")
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor).astype("<f4") for tensor in graph.initializer}
    parts = [np.array(len(layers), "<i8")]
    for layer in layers:
        weight, bias = (arrays[name] for name in layer.input[1:])
        parts += [np.array(weight.shape, "<i8"), weight, bias]
    options.weights.write_bytes(b"".join(part.tobytes() for part in parts))


if __name__ == "__main__":
    main()
