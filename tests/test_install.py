"""What the installer chooses. CI runs it for real, on a CPU."""

import runpy
import sys

import pytest

import install

TOOLKIT = "Cuda compilation tools, release 12.8, V12.8.61"


@pytest.fixture
def machine(monkeypatch):
    def with_programs(**outputs):
        monkeypatch.setattr(install.platform, "system", lambda: "Linux")
        monkeypatch.setattr(install, "output_of", lambda name, *_: outputs.get(str(name)[:4], ""))

    return with_programs


def test_a_toolkit_without_a_gpu_is_a_cpu(machine):
    machine(nvcc=TOOLKIT)
    assert install.find_hardware(None).kind == "cpu"


def test_a_gpu_without_a_toolkit_is_not_left_unused_in_silence(machine):
    machine(nvid="NVIDIA-SMI")
    with pytest.raises(SystemExit, match="CUDA toolkit"):
        install.find_hardware(None)


def test_a_gpu_replaces_an_earlier_install_for_the_cpu(machine, monkeypatch):
    machine(nvid="NVIDIA-SMI", nvcc=TOOLKIT)
    calls = []

    def pip(*words, required=True):
        calls.append(" ".join(map(str, words)))
        return required

    monkeypatch.setattr(install, "pip", pip)
    install.install(install.find_hardware(None), "", None)

    def call_with(words):
        [call] = [call for call in calls if words in call]
        return call

    assert "/cu125" in call_with("--only-binary") and "llama" not in call_with("spacy")
    assert "--no-cache-dir" in (compiled := call_with("-DGGML_CUDA=on"))
    assert calls.index(compiled) < calls.index(call_with("--force-reinstall"))
    assert calls.index("uninstall --yes torch") < calls.index(call_with("/cu126"))


def test_a_python_that_is_too_old_is_told_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "tomllib", None)
    monkeypatch.setattr(sys, "version_info", (3, 9, 21))
    monkeypatch.setattr(sys, "argv", ["install.py"])
    with pytest.raises(SystemExit, match=r"needs Python 3\.11"):
        runpy.run_path(install.__file__, run_name="__main__")
