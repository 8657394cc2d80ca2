"""The C API through ctypes, with PyTorch's CPU tensors as the host's memory."""

import ctypes as c
import itertools
from pathlib import Path

import torch

import pumice

INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [*INTEGERS, torch.float16, torch.bfloat16, torch.float32, torch.float64]

library = c.CDLL(str(Path(pumice.__file__).with_name("libpumice.so")))
library.pumice_last_error.restype = library.pumice_operation_signature.restype = c.c_char_p


class Layout(c.Structure):
    _fields_ = ("dtype", c.c_int32), ("rank", c.c_size_t), ("shape", c.POINTER(c.c_int64))


class Option(c.Structure):
    _fields_ = ("name", c.c_char_p), ("values", c.POINTER(c.c_double)), ("count", c.c_size_t)


class Binding(c.Structure):
    _fields_ = ("host", c.c_void_p), ("buffer", c.c_void_p), ("offset", c.c_uint64), ("size", c.c_uint64)


class StatusError(Exception):
    """Its arguments are the status and the message."""


def call(function, *arguments):
    if status := getattr(library, f"pumice_{function}")(*arguments):
        raise StatusError(status, library.pumice_last_error().decode())


def ask(function, *arguments, answer=c.c_void_p):
    result = answer()
    call(function, *arguments, c.byref(result))
    return result


def array(kind, items):
    return (kind * len(items))(*items), c.c_size_t(len(items))


def signatures():
    found = (library.pumice_operation_signature(c.c_size_t(index)) for index in itertools.count())
    return {text.decode().partition("(")[0]: text.decode() for text in itertools.takewhile(bool, found)}


class Graph:
    """Each torch tensor that an operation is given becomes an input."""

    def __init__(self, device):
        self.device = ask("device_open", device.index)
        self.handle = ask("graph_create", self.device)
        self.inputs = []

    def __del__(self):
        library.pumice_graph_destroy(self.handle)
        library.pumice_device_destroy(self.device)

    def supports(self, operation, dtype):
        return ask(
            "device_supports", self.device, operation.encode(), DTYPES.index(dtype), answer=c.c_bool
        ).value

    @staticmethod
    def _layout(tensor):
        return Layout(DTYPES.index(tensor.dtype), tensor.dim(), array(c.c_int64, tensor.shape)[0])

    def input(self, tensor):
        self.inputs.append(tensor.detach().contiguous())
        return ask("graph_input", self.handle, self._layout(tensor))

    def constant(self, tensor):
        data = c.c_void_p(tensor.data_ptr()), c.c_size_t(tensor.nbytes)
        return ask("graph_constant", self.handle, self._layout(tensor), *data)

    def __call__(self, operation, *operands, results=None, **options):
        handles = [self.input(x) if isinstance(x, torch.Tensor) else x for x in operands]
        lists = {
            name: value if isinstance(value, tuple | list) else [value] for name, value in options.items()
        }
        named = [Option(name.encode(), *array(c.c_double, values)) for name, values in lists.items()]
        made = array(c.c_void_p, [None] * (results or 1))
        call(
            "graph_call",
            self.handle,
            operation.encode(),
            *array(c.c_void_p, handles),
            *array(Option, named),
            *made,
        )
        return [c.c_void_p(handle) for handle in made[0]] if results else c.c_void_p(made[0][0])

    def tile(self, source, inputs, seeds):
        """A Tile function's outputs, and then its inputs' gradients."""
        given = [self.handle, source.encode(), *array(c.c_void_p, [self.input(x) for x in inputs])]
        outputs, gradients = (array(c.c_void_p, [None] * len(items)) for items in (seeds, inputs))
        call("graph_tile", *given, *outputs)
        call("graph_tile_gradients", *given, *array(c.c_void_p, [self.input(x) for x in seeds]), gradients[0])
        return [c.c_void_p(handle) for handle in (*outputs[0], *gradients[0])]

    def compile(self, *outputs):
        return Program(self, outputs)


class Program:
    def __init__(self, graph, outputs):
        self.handle = None
        self.handle = ask("graph_compile", graph.handle, *array(c.c_void_p, outputs))
        self.inputs = graph.inputs
        layouts = [ask("tensor_layout", output, answer=Layout) for output in outputs]
        self.layouts = [(layout.shape[: layout.rank], DTYPES[layout.dtype]) for layout in layouts]

    def __del__(self):
        library.pumice_program_destroy(self.handle)

    def scratch_size(self):
        return ask("program_scratch_size", self.handle, answer=c.c_uint64).value

    def run(self, *inputs):
        outputs = [torch.empty(shape, dtype=dtype) for shape, dtype in self.layouts]
        bindings = [Binding(x.data_ptr(), None, 0, x.nbytes) for x in [*(inputs or self.inputs), *outputs]]
        call("program_run", self.handle, *array(Binding, bindings))
        return outputs
