"""Runs code just before or just after a module is imported."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType


@dataclass(eq=False)
class ImportHooks:
    """A finder for `sys.meta_path`. Its hooks are keyed by the module's full name."""

    before: Mapping[str, Callable[[], object]]
    after: Mapping[str, Callable[[ModuleType], object]]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.before and name not in self.after:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_between_hooks(module: ModuleType) -> None:
            # The loader of an archive serves other modules too.
            is_hooked = module.__name__ == name
            if is_hooked and name in self.before:
                self.before[name]()
            execute(module)
            if is_hooked and name in self.after:
                self.after[name](module)

        # Programs also find modules only to see whether they exist, so the hooks wait for the loader.
        vars(spec.loader)["exec_module"] = execute_between_hooks
        return spec
