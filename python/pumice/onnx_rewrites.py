"""Changes to a model that make up for what ONNX Runtime withholds from a plug-in."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx
import onnxruntime as ort

Source = str | os.PathLike[str] | bytes


def _parse(source: Source, options: ort.SessionOptions) -> onnx.ModelProto:
    """External weights stay in their files, and `options` learn where those are."""
    if isinstance(source, bytes):
        return onnx.load_model_from_string(source)
    folder = str(Path(source).absolute().parent)
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    return onnx.load_model(source, format="protobuf", load_external_data=False)


def _nodes_in_bodies(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        for attribute in node.attribute:
            yield from attribute.g.node
            yield from _nodes_in_bodies(attribute.g)


def reading_captured_inputs(source: Source, options: ort.SessionOptions) -> bytes:
    """Adds a node that takes the size of each input that a body reads. That costs nothing to run."""
    model = _parse(source, options)
    captured = {name for node in _nodes_in_bodies(model.graph) for name in node.input}
    for value in model.graph.input:
        if value.name in captured and value.type.HasField("tensor_type"):
            model.graph.node.append(
                onnx.helper.make_node("Size", [value.name], [f"pumice: size of {value.name}"])
            )
    rewritten: bytes = model.SerializeToString()
    return rewritten


def with_weights(source: Source, options: ort.SessionOptions, weights: Mapping[str, ort.OrtValue]) -> bytes:
    """Has `options` replace those weights. It can replace only external ones, so they are made so."""
    model = _parse(source, options)
    names = []
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            names.append(tensor.name)
            stub = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
            stub.data_location = onnx.TensorProto.EXTERNAL
            stub.external_data.add(key="location", value="given by add_initializer")
            tensor.CopyFrom(stub)
    if names:
        options.add_external_initializers(names, [weights[name] for name in names])
    rewritten: bytes = model.SerializeToString()
    return rewritten
