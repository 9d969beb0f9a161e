"""llama.cpp as a whole: its log, its devices, and Ctrl-C while it runs."""

import ctypes
import platform
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import llama_cpp
from llama_cpp._ggml import libggml

ERROR_LEVEL = 4
GPU_DEVICE_TYPES = (1, 2)
CUDA_INSTALL = (
    'CMAKE_ARGS="-DGGML_CUDA=on" pip install --force-reinstall --no-cache-dir --no-deps '
    f"llama-cpp-python=={llama_cpp.__version__}"
)


@dataclass
class Watch:
    errors: list[str] = field(default_factory=list)
    interrupted: bool = False


_watch = Watch()


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _data: object) -> None:
    """The binding's own callback prints warnings and hides errors."""
    if level == ERROR_LEVEL:
        _watch.errors.append(text.decode(errors="replace").strip())


@llama_cpp.ggml_abort_callback  # type: ignore[untyped-decorator]
def should_abort(_data: object) -> bool:
    return _watch.interrupted


@llama_cpp.llama_progress_callback  # type: ignore[untyped-decorator]
def should_keep_loading(_progress: float, _data: object) -> bool:
    return not _watch.interrupted


@cache
def start() -> None:
    llama_cpp.llama_log_set(_log, ctypes.c_void_p(0))
    llama_cpp.llama_backend_init()


@contextmanager
def watched() -> Iterator[list[str]]:
    """Collects the errors that a call logs.

    A KeyboardInterrupt raised inside a callback would be swallowed, so Ctrl-C only sets a flag,
    which stops the call and is raised after it.
    """
    start()
    _watch.errors, _watch.interrupted = [], False
    handles_signals = threading.current_thread() is threading.main_thread()
    if handles_signals:
        previous = signal.signal(signal.SIGINT, lambda *_: setattr(_watch, "interrupted", True))
    try:
        yield _watch.errors
    finally:
        if handles_signals:
            signal.signal(signal.SIGINT, previous)
        if _watch.interrupted:
            raise KeyboardInterrupt


@dataclass(frozen=True)
class Gpu:
    name: str
    free_bytes: int


def gpus() -> list[Gpu]:
    """The GPUs that this build can use. A CPU-only build accepts GPU layers in silence."""
    start()
    if not llama_cpp.llama_supports_gpu_offload():
        return []
    return devices(GPU_DEVICE_TYPES)


def devices(types: tuple[int, ...]) -> list[Gpu]:
    libggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    libggml.ggml_backend_dev_name.restype = ctypes.c_char_p
    libggml.ggml_backend_dev_description.restype = ctypes.c_char_p
    found = []
    for index in range(libggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(libggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        if libggml.ggml_backend_dev_type(device) in types:
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            libggml.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            name = libggml.ggml_backend_dev_name(device).decode()
            description = libggml.ggml_backend_dev_description(device).decode()
            found.append(Gpu(f"{name} {description.strip()}", free.value))
    return found


def unused_gpu() -> str | None:
    """A warning, if the machine has a GPU that this build cannot use."""
    if gpus():
        return None
    if platform.system() == "Darwin" and platform.machine() == "arm64":
        install = CUDA_INSTALL.replace("GGML_CUDA=on", "GGML_METAL=on -DGGML_OPENMP=off")
    elif _nvidia_gpu_listed():
        install = CUDA_INSTALL
    else:
        return None
    return f"This machine has a GPU, but llama.cpp was built for the CPU alone. Run: {install}"


def _nvidia_gpu_listed() -> bool:
    if not (program := shutil.which("nvidia-smi")):
        return False
    return subprocess.run([program, "-L"], capture_output=True).stdout.startswith(b"GPU")
