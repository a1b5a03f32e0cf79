"""Prints the compiler's flags for a program that takes ExecuTorch's runtime from the installed wheels."""

import importlib.util
import sysconfig
from pathlib import Path


def folder_of(package: str) -> Path:
    """Where Python would import it from, which need not be this environment's own folder."""
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise SystemExit(f"{package} is not installed for this Python")
    folders = [Path(folder) for folder in spec.submodule_search_locations]  # several, for a namespace package
    return next((folder for folder in folders if (folder / "include").is_dir()), folders[0])


executorch = folder_of("executorch")
torch = folder_of("torch") / "lib"
libraries = [
    *executorch.glob("extension/pybindings/_portable_lib.*.so"),
    *executorch.glob("backends/qualcomm/libqnn_executorch_backend.so"),
    Path(*sysconfig.get_config_vars("LIBDIR", "LDLIBRARY")),
    *(torch / f"lib{name}.so" for name in ("torch_python", "torch", "torch_cpu", "c10")),
]
print(
    f"-isystem {executorch}/include -isystem {executorch}/include/executorch/runtime/core/portable_type/c10",
    "-DC10_USING_CUSTOM_GENERATED_MACROS -Wl,--no-as-needed,--disable-new-dtags",
    *(f"{library} -Wl,-rpath,{library.parent}" for library in libraries),
)
