"""Prints the compiler's flags for a program that takes ExecuTorch's runtime from the installed wheels."""

import sysconfig
from pathlib import Path

packages = Path(sysconfig.get_path("platlib"))
executorch, torch = packages / "executorch", packages / "torch/lib"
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
