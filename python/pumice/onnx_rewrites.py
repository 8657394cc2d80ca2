"""Changes to a model that make up for what ONNX Runtime withholds from a plug-in."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx
import onnxruntime as ort

Source = str | os.PathLike[str] | bytes

# ONNX Runtime reads a shape or an axis only from the model itself.
_LARGEST_INLINE_BYTES = 1024


def is_protobuf(source: Source) -> bool:
    """Otherwise it has ONNX Runtime's own format, which cannot be rewritten."""
    if isinstance(source, bytes):
        return source[4:8] != b"ORTM"
    return Path(source).suffix.lower() != ".ort"


def _weights_in(graph: onnx.GraphProto) -> Iterator[tuple[str, onnx.TensorProto]]:
    yield from ((tensor.name, tensor) for tensor in graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Constant" and attribute.name == "value":
                yield node.output[0], attribute.t
            yield from _weights_in(attribute.g)


def _parse(source: Source, options: ort.SessionOptions) -> onnx.ModelProto:
    """External weights stay in their files, and `options` learn where those are."""
    if isinstance(source, bytes):
        return onnx.load_model_from_string(source)
    model = onnx.load_model(source, format="protobuf", load_external_data=False)
    folder, real_folder = Path(source).absolute().parent, Path(source).resolve().parent
    entries = (entry for _, tensor in _weights_in(model.graph) for entry in tensor.external_data)
    files = [(entry, (folder / entry.value).resolve()) for entry in entries if entry.key == "location"]
    # In Hugging Face's cache, the model and its weights are links into one other folder.
    if all(file.is_relative_to(real_folder) for _, file in files):
        folder = real_folder
        for entry, file in files:
            entry.value = file.relative_to(folder).as_posix()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    return model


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
    """`options` can replace only the main graph's external weights, so large ones are made so."""
    if not is_protobuf(source):
        raise ValueError("add_initializer needs a model in ONNX's format, but this one has ORT's")
    model = _parse(source, options)
    names = [
        tensor.name
        for tensor in model.graph.initializer
        if tensor.name in weights and weights[tensor.name].tensor_size_in_bytes() > _LARGEST_INLINE_BYTES
    ]
    for name, tensor in _weights_in(model.graph):
        if name in names:
            stub = onnx.TensorProto(name=name, data_type=tensor.data_type, dims=tensor.dims)
            stub.data_location = onnx.TensorProto.EXTERNAL
            stub.external_data.add(key="location", value="given by add_initializer")
            tensor.CopyFrom(stub)
        elif name in weights:
            # By its bytes, because NumPy lacks some of the types.
            given = weights[name]
            data = ctypes.string_at(given.data_ptr(), given.tensor_size_in_bytes())
            tensor.CopyFrom(
                onnx.TensorProto(name=name, data_type=given.element_type(), dims=given.shape(), raw_data=data)
            )
    if names:
        options.add_external_initializers(names, [weights[name] for name in names])
    rewritten: bytes = model.SerializeToString()
    return rewritten
