"""What the installer chooses. CI runs it for real, on a CPU."""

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
    _, prebuilt, compiled, replaced, removed, torch, _ = calls
    assert "/cu125" in prebuilt and "--force-reinstall" in replaced
    assert "-DGGML_CUDA=on" in compiled and "--no-cache-dir" in compiled
    assert removed == "uninstall --yes torch" and "/cu126" in torch
