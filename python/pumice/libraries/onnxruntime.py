from weakref import WeakKeyDictionary

import onnxruntime as ort

from pumice.patching import Function, around

given_weights: WeakKeyDictionary[ort.SessionOptions, dict[str, ort.OrtValue]] = WeakKeyDictionary()


def note_given_weights() -> None:
    @around(ort.SessionOptions, "add_initializer")
    def add(original: Function, options: ort.SessionOptions, name: str, value: ort.OrtValue) -> None:
        original(options, name, value)
        given_weights.setdefault(options, {})[name] = value
