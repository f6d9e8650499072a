"""Kernels compile once an install, say so, and need no writable install."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import forecog
from forecog.jit import COMPILING

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the user's cache on Linux only")


def run(folder, *arguments):
    """Python, with `folder` first on its path and `folder/cache` as the user's cache folder."""
    path = os.pathsep.join([str(folder), str(Path(forecog.__file__).parents[1])])
    env = {**os.environ, "PYTHONPATH": path, "XDG_CACHE_HOME": str(folder / "cache"), "NUMBA_CACHE_DIR": ""}
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True, check=True)


def forbid_caching(folder):
    """A file in the cache folder's place stops even root, which permissions would not."""
    (folder / "__pycache__").touch()


def test_a_read_only_install_compiles_once_and_says_so(tmp_path, files):
    package = shutil.copytree(
        Path(forecog.__file__).parent, tmp_path / "forecog", ignore=shutil.ignore_patterns("__pycache__")
    )
    for source in package.rglob("__init__.py"):
        forbid_caching(source.parent)
    command = "-m", "forecog", "radiomics", *files, "-o", tmp_path / "out.csv"
    assert run(tmp_path, *command).stderr.count(COMPILING) == 1
    assert any((tmp_path / "cache").rglob("*.nbc"))
    assert COMPILING not in run(tmp_path, *command).stderr
    # Another type of image and another binning reuse the same machine code.
    other = "-m", "forecog", "radiomics", files[1], files[1], "--bin-width", "1", "-o", tmp_path / "other.csv"
    assert COMPILING not in run(tmp_path, *other).stderr


def test_kernels_run_where_nothing_can_be_cached(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from forecog.jit import kernel\n@kernel(fastmath=True)\ndef f(x): return x + 1\nprint(f(1))")
    forbid_caching(tmp_path)
    (tmp_path / "cache").touch()
    assert run(tmp_path, script).stdout == "2\n"


ALLOCATES = """
import sys, numpy as np
from forecog.jit import kernel

@kernel
def squares(count):
    return np.arange(count) ** 2

print(squares(4), "numba.np.linalg" in sys.modules)
"""


def test_a_kept_kernel_runs_without_loading_the_compiler(tmp_path):
    (script := tmp_path / "script.py").write_text(ALLOCATES)
    assert [run(tmp_path, script).stdout for _ in range(2)] == ["[0 1 4 9] True\n", "[0 1 4 9] False\n"]


UNTESTED_NUMBA = """
import sys, numba, numpy as np
numba.version_info = numba.version_info._replace(short=(1, 0))
from forecog.jit import loop, subroutine

@subroutine()
def halved(value):
    return value / 2

@loop()
def total(values):
    return halved(values[0]) + halved(values[1])

print(total(np.array([1.0, 2.0])), sum(total.stats.cache_hits.values()), sorted(total.targetoptions))
"""


def test_another_version_of_numba_is_asked_for_nothing_private(tmp_path):
    (script := tmp_path / "script.py").write_text(UNTESTED_NUMBA)
    options = "['boundscheck', 'error_model', 'nogil', 'nopython']"
    assert [run(tmp_path, script).stdout for _ in range(2)] == [f"1.5 0 {options}\n", f"1.5 1 {options}\n"]
