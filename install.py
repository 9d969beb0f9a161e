"""Installs deltaknn into .venv, with the llama.cpp and PyTorch that suit this machine.

It needs only Python 3.11 to 3.14, and can be run again at any time.
"""

# RHEL 9 and macOS come with Python 3.9, which must get as far as being told that it is too old.
from __future__ import annotations

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PINS = ("--constraint", HERE / "constraints.txt")
LLAMA = "llama-cpp-python"
LLAMA_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl"
LLAMA_CUDA_VERSIONS = ((12, 1), (12, 2), (12, 3), (12, 4), (12, 5), (13, 0), (13, 2))
TORCH_WHEELS = "https://download.pytorch.org/whl"
CMAKE_OPTIONS = {
    "cpu": [],
    # NCCL joins several GPUs, and a build that found it will not start where it is missing.
    "cuda": ["-DGGML_CUDA=on", "-DGGML_CUDA_NCCL=off"],
    # llama.cpp's OpenMP runtime is reported to clash with torch's.
    "metal": ["-DGGML_METAL=on", "-DGGML_OPENMP=off"],
}
LEAN_BUILD = """
# The package forces this on, though only its own programs use it.
set(LLAMA_BUILD_COMMON OFF)

# ggml does the arithmetic. Most of the library above it loads and describes models, where
# optimising takes minutes and gains nothing. These files are its work on each token.
function(optimise_only_busy_files)
  set(busy src/llama-batch.cpp src/llama-context.cpp src/llama-graph.cpp src/llama-kv-cache.cpp
    src/llama-vocab.cpp src/unicode.cpp)
  target_compile_options(llama PRIVATE -O0)
  target_precompile_headers(llama PRIVATE src/llama-model.h src/llama-graph.h)
  set_source_files_properties(
    ${busy} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endfunction()
if(NOT MSVC)
  cmake_language(DEFER CALL optimise_only_busy_files)
endif()
"""


@dataclass(frozen=True)
class Hardware:
    """What to install for: `cpu`, `metal`, or `cuda` with its version."""

    kind: str
    cuda: tuple[int, ...] = ()

    @property
    def llama_wheels(self) -> str | None:
        """The makers' CUDA wheels use the toolkit's libraries, whose major version must match."""
        if self.kind != "cuda":
            return f"{LLAMA_WHEELS}/{self.kind}"
        fitting = [v for v in LLAMA_CUDA_VERSIONS if self.cuda[:1] <= v <= self.cuda]
        return "{}/cu{}{}".format(LLAMA_WHEELS, *fitting[-1]) if fitting else None

    @property
    def torch_wheels(self) -> str:
        build = "cpu" if self.kind != "cuda" else "cu130" if self.cuda >= (13,) else "cu126"
        return f"{TORCH_WHEELS}/{build}"


def find_hardware(asked: str | None) -> Hardware:
    driver, toolkit = output_of("nvidia-smi"), output_of("nvcc", "--version")
    is_mac = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    kind = asked or ("metal" if is_mac else "cuda" if driver else "cpu")
    if kind != "cuda":
        return Hardware(kind)
    if not (version := re.search(r"release (\d+)\.(\d+)", toolkit)):
        sys.exit(
            "An NVIDIA GPU needs the CUDA toolkit, and its program nvcc was not found.\n"
            "Install it, or run this again with --hardware cpu to leave the GPU unused."
        )
    return Hardware(kind, tuple(map(int, version.groups())))


def output_of(*words: str | Path) -> str:
    """What a program prints, or nothing if it is missing or fails."""
    try:
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


def pip(*words: str | Path, required: bool = True) -> bool:
    command = [PROGRAMS / "python", "-m", "pip", "--quiet", "--disable-pip-version-check", *words]
    ended = subprocess.run(command, capture_output=not required)
    if ended.returncode and required:
        sys.exit("The installation stopped at the error above. docs/install.md says what it needs.")
    return not ended.returncode


def holds(claim: str) -> bool:
    return bool(output_of(PROGRAMS / "python", "-c", f"{claim}; print(1)"))


def llama_suits(hardware: Hardware) -> bool:
    pinned = re.findall(rf"{LLAMA}==(\S+)", (HERE / "constraints.txt").read_text())[0]
    return holds(
        f"import llama_cpp as l, pathlib; assert l.__version__ == {pinned!r}; "
        f"assert any(pathlib.Path(l.__file__).parent.glob('lib/*ggml-{hardware.kind}*'))"
    )


def llama_wheel(wheels: Path, *options: str, required: bool = True) -> bool:
    # pip's cache would give back a wheel that was compiled for other hardware.
    fresh = ("--no-deps", "--no-cache-dir", "--wheel-dir", wheels)
    return pip("wheel", *PINS, *fresh, *options, LLAMA, required=required)


def install_llama_from(wheels: Path) -> None:
    pip("install", "--no-deps", "--force-reinstall", *wheels.glob("llama_cpp*.whl"))


def install_prebuilt_llama(hardware: Hardware, wheels: Path) -> bool:
    """Whether the makers have a wheel that works here. If so, it is installed, and in `wheels`."""
    index = hardware.llama_wheels
    prebuilt = ("--only-binary", ":all:", "--retries", "0", "--index-url")
    if not (index and llama_wheel(wheels, *prebuilt, index, required=False)):
        return False
    install_llama_from(wheels)
    if not (suits := llama_suits(hardware)):
        next(wheels.glob("llama_cpp*.whl")).unlink()
    return suits


def compile_llama(hardware: Hardware, wheels: Path, portable: bool) -> None:
    print("Compiling llama.cpp, which takes some minutes.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        (lean := Path(scratch, "lean.cmake")).write_text(LEAN_BUILD)
        options = [
            *("-DLLAVA_BUILD=off", f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={lean.as_posix()}"),
            *CMAKE_OPTIONS[hardware.kind],
            *["-DGGML_NATIVE=off"] * portable,
        ]
        llama_wheel(wheels, f"--config-settings=cmake.args={';'.join(options)}")


def get_torch(hardware: Hardware, *verb: str | Path) -> None:
    """PyPI's build brings 3 GB of CUDA on Linux, and has no CUDA on Windows."""
    if hardware.kind == "metal":
        return
    words = (*verb, *PINS, "--no-deps", "torch")
    if hardware.kind == "cuda" or not pip(*words, "--no-index", required=False):
        pip(*words, "--index-url", hardware.torch_wheels)


def install_all_but_llama(hardware: Hardware) -> None:
    import tomllib

    if hardware.kind == "cuda" and not holds("import torch; assert torch.version.cuda"):
        pip("uninstall", "--yes", "torch", required=False)
    get_torch(hardware, "install")
    project = tomllib.loads((HERE / "pyproject.toml").read_text("utf-8"))["project"]
    pip("install", *PINS, *(name for name in project["dependencies"] if LLAMA not in name))


def install(hardware: Hardware, extras: str, kept_wheels: Path | None) -> None:
    """Installs from this clone. `kept_wheels` is where to keep a llama.cpp for another machine."""
    pip("install", *PINS, "numpy", "diskcache", "jinja2", "typing_extensions")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as beside:
        wheels = kept_wheels or Path(scratch)
        ready = (not kept_wheels and llama_suits(hardware)) or install_prebuilt_llama(
            hardware, wheels
        )
        others = beside.submit(install_all_but_llama, hardware)
        if not ready:
            compile_llama(hardware, wheels, portable=bool(kept_wheels))
        others.result()
        if not ready:
            install_llama_from(wheels)
    pip("install", *PINS, "--editable", f"{HERE}[{extras}]" if extras else HERE)


def bundle(hardware: Hardware, extras: str, folder: Path, models: list[str]) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists. Give the name of a new folder.")
    install(hardware, extras, wheels := folder / "wheels")
    get_torch(hardware, "wheel", "-w", wheels)
    pip("wheel", *PINS, "-w", wheels, "--find-links", wheels, f"{HERE}[{extras}]")
    if subprocess.call([PROGRAMS / "deltaknn", "models", "bundle", folder / "models.tar", *models]):
        sys.exit(1)
    shutil.copy(__file__, folder)
    print(f"Carry {folder} to the workstation. In it, run: python3 install.py")


def install_carried() -> None:
    pip("install", "--no-index", "--no-deps", "--force-reinstall", *HERE.glob("wheels/*.whl"))
    if subprocess.call([PROGRAMS / "deltaknn", "models", "install", HERE / "models.tar"]):
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hardware", choices=CMAKE_OPTIONS, help="default: this machine's")
    parser.add_argument("--extras", default="speech", help="any of speech,finetune,dev")
    parser.add_argument("--bundle", type=Path, metavar="FOLDER", help="for an offline machine")
    parser.add_argument("models", nargs="*", help="to bundle; default: every pulled model")
    asked = parser.parse_args()
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        sys.exit(
            f"deltaknn needs Python 3.11 to 3.14, and this is {platform.python_version()}.\n"
            "Install one of those, and name it, as in: python3.12 install.py"
        )
    if not holds("import pip"):
        venv.create(PROGRAMS.parent, with_pip=True, symlinks=os.name != "nt")
    if (HERE / "wheels").is_dir():
        install_carried()
    else:
        hardware = find_hardware(asked.hardware)
        print(f"Installing for {hardware.kind.upper()}.", flush=True)
        if asked.bundle:
            return bundle(hardware, asked.extras, asked.bundle, asked.models)
        install(hardware, asked.extras, None)
    status = subprocess.call([PROGRAMS / "deltaknn", "doctor"])
    activate = PROGRAMS / "Activate.ps1" if os.name == "nt" else f". {PROGRAMS / 'activate'}"
    print(f"\nIn each new terminal, run this before `deltaknn`:\n  {activate}")
    sys.exit(status)


if __name__ == "__main__":
    main()
