"""A real llama-server on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

INSTALLED_BY_MAKE = Path(__file__).parents[3] / ".tools/llama/bin"


def installed(name: str) -> str:
    program = shutil.which(name) or shutil.which(INSTALLED_BY_MAKE / name)
    return program or pytest.skip(f"llama.cpp's {name} is neither on PATH nor in .tools/llama/bin")


class RealServer:
    def __init__(self, model: Path, *flags: str) -> None:
        program = installed("llama-server")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._command = [program, "-m", str(model), "--host", "127.0.0.1", "--port", str(port)]
        self._command += ["--threads", "1", "--no-warmup", "--fit", "off"]
        self.start(*flags)

    def start(self, *flags: str) -> None:
        self._process = subprocess.Popen(
            [*self._command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while self._process.poll() is None:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health", trust_env=False).is_success:
                    return
            time.sleep(0.05)
        pytest.fail(f"llama-server ended at once with status {self._process.returncode}")

    def close(self) -> None:
        """Kills it, as a crash would."""
        self._process.kill()
        self._process.wait()
