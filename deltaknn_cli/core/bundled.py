"""Top-level folders, which a wheel holds inside the package and a checkout beside it."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def bundled(folder: str) -> Path:
    in_wheel = PACKAGE / "bundled" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / folder
