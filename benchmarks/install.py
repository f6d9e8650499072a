"""Install forecog as a user would, outside the checkout, and run it with no network.

    python -m benchmarks.install [PYTHON ...]

The first interpreter installs a built wheel, and the last installs the committed code from a git URL. Neither is held
to `constraints.txt`. Needs Linux, and the right to `unshare` the network.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks.timing import print_table, time_process

CHECKOUT = Path(__file__).resolve().parents[1]
OFFLINE = ("unshare", "--net", "--map-root-user")


def install_row(python: str, source: str, label: str, folder: Path) -> list:
    time_process([python, "-m", "venv", folder / "env"])
    installing = time_process([folder / "env/bin/pip", "install", "--quiet", source])
    forecog, caches = (*OFFLINE, folder / "env/bin/forecog"), {"XDG_CACHE_HOME": str(folder / "cache")}
    with chdir(folder):
        demo = time_process([*forecog, "demo"], caches)
        mri = time_process([*forecog, "mri", "forecog-demo/scans", "mri"], caches)
    version = time_process([python, "--version"]).output.strip()
    return [label, version, installing.seconds, demo.seconds, mri.seconds]


def rows(pythons: list[str], scratch: Path) -> Iterator[list]:
    time_process([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch, CHECKOUT])
    yield install_row(pythons[0], str(next(scratch.glob("*.whl"))), "wheel", scratch / "wheel")
    yield install_row(pythons[-1], f"git+{CHECKOUT.as_uri()}", "git URL", scratch / "git")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        header = ["from", "on", "install, s", "first `demo`, s", "`mri` on its scans, s"]
        print_table(header, rows(sys.argv[1:] or [sys.executable], Path(scratch)))


if __name__ == "__main__":
    main()
