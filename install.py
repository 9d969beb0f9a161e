"""Installs deltaknn into .venv, with the llama.cpp and PyTorch that suit this machine.

It needs only Python 3.11 to 3.14, and can be run again at any time.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PINS = ("--constraint", HERE / "constraints.txt")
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
    pinned = re.findall(r"llama-cpp-python==(\S+)", (HERE / "constraints.txt").read_text())[0]
    return holds(
        f"import llama_cpp as l, pathlib; assert l.__version__ == {pinned!r}; "
        f"assert any(pathlib.Path(l.__file__).parent.glob('lib/*ggml-{hardware.kind}*'))"
    )


def install_llama(hardware: Hardware, wheels: Path, portable: bool) -> None:
    """Installs the makers' wheel if one works here, and else compiles one. It stays in `wheels`."""
    # pip's cache would give back a wheel that was compiled for other hardware.
    fetch = ("wheel", *PINS, "--no-deps", "--no-cache-dir", "-w", wheels, "llama-cpp-python")
    if index := hardware.llama_wheels:
        prebuilt = ("--only-binary", ":all:", "--index-url", index, "--retries", "0")
        if pip(*fetch, *prebuilt, required=False):
            [wheel] = wheels.glob("llama_cpp*.whl")
            pip("install", "--no-deps", "--force-reinstall", wheel)
            if llama_suits(hardware):
                return
            wheel.unlink()
    print("Compiling llama.cpp, which takes some minutes.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        # The package forces this on, though only its own programs use it.
        (leave_out := Path(scratch, "leave_out.cmake")).write_text("set(LLAMA_BUILD_COMMON OFF)")
        options = [
            *("-DLLAVA_BUILD=off", f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={leave_out.as_posix()}"),
            *CMAKE_OPTIONS[hardware.kind],
            *["-DGGML_NATIVE=off"] * portable,
        ]
        pip(*fetch, f"--config-settings=cmake.args={';'.join(options)}")
    pip("install", "--no-deps", "--force-reinstall", *wheels.glob("llama_cpp*.whl"))


def get_torch(hardware: Hardware, *verb: str | Path) -> None:
    """PyPI's build brings 3 GB of CUDA on Linux, and has no CUDA on Windows."""
    if hardware.kind == "metal":
        return
    words = (*verb, *PINS, "--no-deps", "torch")
    if hardware.kind == "cuda" or not pip(*words, "--no-index", required=False):
        pip(*words, "--index-url", hardware.torch_wheels)


def install(hardware: Hardware, extras: str, wheels: Path | None) -> None:
    """Installs from this clone. `wheels` is where to keep a llama.cpp for another machine."""
    pip("install", *PINS, "numpy", "diskcache", "jinja2", "typing_extensions")
    if wheels or not llama_suits(hardware):
        with tempfile.TemporaryDirectory() as scratch:
            install_llama(hardware, wheels or Path(scratch), portable=bool(wheels))
    if hardware.kind == "cuda" and not holds("import torch; assert torch.version.cuda"):
        pip("uninstall", "--yes", "torch", required=False)
    get_torch(hardware, "install")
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
        sys.exit(f"deltaknn needs Python 3.11 to 3.14, and this is {platform.python_version()}.")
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
