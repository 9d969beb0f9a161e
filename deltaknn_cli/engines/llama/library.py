"""llama.cpp as a whole: its log, its devices, and Ctrl-C while it runs."""

import ctypes
import platform
import shutil
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import llama_cpp

from deltaknn_cli.core.errors import REINSTALL
from deltaknn_cli.engines.llama.ggml import ggml

ERROR_LEVEL = 4
GPU_DEVICE_TYPES = (1, 2)


@dataclass
class CallLog:
    """What llama.cpp said during one call, and whether Ctrl-C was pressed."""

    lines: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    interrupted: bool = False


_logs = deque([CallLog()], maxlen=1)


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _data: object) -> None:
    """Keeps a line of llama.cpp's log. The binding's callback prints warnings and hides errors."""
    _logs[0].lines.append(line := text.decode(errors="replace"))
    if level == ERROR_LEVEL:
        _logs[0].errors.append(line.strip())


@llama_cpp.ggml_abort_callback  # type: ignore[untyped-decorator]
def should_abort(_data: object) -> bool:
    return _logs[0].interrupted


@llama_cpp.llama_progress_callback  # type: ignore[untyped-decorator]
def should_keep_loading(_progress: float, _data: object) -> bool:
    return not _logs[0].interrupted


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)  # type: ignore[untyped-decorator]
def _last_words(message: bytes) -> None:
    """The process ends after this, and a GPU fault's cause is in the log that we kept back."""
    causes = " ".join([*_logs[0].errors, message.decode(errors="replace")])
    print(
        f"Error: llama.cpp stopped: {causes}\nThe work so far is stored. "
        "Run `deltaknn doctor --model NAME`, or try a lower --gpu-layers.",
        file=sys.stderr,
        flush=True,
    )


@cache
def start() -> list[str]:
    """Starts the backends, once, and gives the errors of any that failed."""
    _logs.append(log := CallLog())
    llama_cpp.llama_log_set(_log, ctypes.c_void_p(0))
    ggml.ggml_set_abort_callback(_last_words)
    llama_cpp.llama_backend_init()
    ggml.ggml_backend_dev_count()
    return list(log.errors)


@contextmanager
def watched() -> Iterator[CallLog]:
    """Collects what a call logs.

    A KeyboardInterrupt raised inside a callback would be swallowed, so Ctrl-C only sets a flag,
    which stops the call and is raised after it.
    """
    start()
    _logs.append(log := CallLog())
    handles_signals = threading.current_thread() is threading.main_thread()
    if handles_signals:
        previous = signal.signal(signal.SIGINT, lambda *_: setattr(log, "interrupted", True))
    try:
        yield log
    finally:
        if handles_signals:
            signal.signal(signal.SIGINT, previous)
        if log.interrupted:
            raise KeyboardInterrupt


@dataclass(frozen=True)
class ComputeDevice:
    """A CPU or GPU that llama.cpp can compute on."""

    name: str
    free_bytes: int
    total_bytes: int
    is_gpu: bool


def devices() -> list[ComputeDevice]:
    start()
    listed = []
    for index in range(ggml.ggml_backend_dev_count()):
        device = ggml.ggml_backend_dev_get(index)
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        ggml.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        name = ggml.ggml_backend_dev_name(device).decode()
        description = ggml.ggml_backend_dev_description(device).decode()
        is_gpu = ggml.ggml_backend_dev_type(device) in GPU_DEVICE_TYPES
        listed.append(
            ComputeDevice(f"{name} {description.strip()}", free.value, total.value, is_gpu)
        )
    return listed


def gpus() -> list[ComputeDevice]:
    """The GPUs that this build can use. A CPU-only build accepts GPU layers in silence."""
    return [device for device in devices() if device.is_gpu]


def unused_gpu() -> str | None:
    """A warning, if this build or this machine has a GPU that goes unused."""
    if gpus():
        return None
    if failures := start():
        return (
            f"The GPU did not start, so the CPU is used. llama.cpp says: {failures[0]}. "
            "Check the driver with `nvidia-smi`, CUDA_VISIBLE_DEVICES, and that a cluster job "
            "asked for a GPU."
        )
    if (platform.system(), platform.machine()) == ("Darwin", "arm64") or _nvidia_gpu_listed():
        return f"This machine has a GPU, but llama.cpp was built for the CPU alone. {REINSTALL}"
    return None


def _nvidia_gpu_listed() -> bool:
    if not (program := shutil.which("nvidia-smi")):
        return False
    return subprocess.run([program, "-L"], capture_output=True).stdout.startswith(b"GPU")
