"""Stands in for PlaidML's Keras back end."""


def install_backend(import_path: str = "keras.backend", backend: str = "", trace_file: object = None) -> None:
    """Has nothing to do: under `pumice run`, Keras uses Pumice whichever back end is named."""
