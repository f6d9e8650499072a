"""A study of three coarse synthetic heads, measured once."""

import gzip
import hashlib
import shutil

import pytest

from forecog.imaging import Method, process_scans

COARSE = Method(voxel_size=4)


@pytest.fixture(scope="session")
def heads():
    from forecog.imaging.simulation import simulate_head

    return {name: simulate_head(atrophy=seed / 3, voxel_mm=4, seed=seed) for seed, name in enumerate("abc")}


@pytest.fixture(scope="session")
def scans(heads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name, head in heads.items():
        head.image.to_filename(folder / f"{name}.nii.gz")
    return folder


@pytest.fixture(scope="session")
def _segmentations():
    return {}


@pytest.fixture
def segmented(monkeypatch, _segmentations):
    """A list that grows whenever this process segments a scan. Each distinct volume is really segmented only once."""
    from forecog.imaging import measure

    calls, segment = [], measure.segment

    def remembering(volume, affine, *, tissues):
        key = hashlib.sha256(volume.tobytes() + affine.round(3).tobytes() + bytes(tissues is None)).digest()
        calls.append(key)
        if key not in _segmentations:
            _segmentations[key] = segment(volume, affine, tissues=tissues)
        return _segmentations[key]

    monkeypatch.setattr(measure, "segment", remembering)
    return calls


@pytest.fixture(scope="session")
def finished(scans, tmp_path_factory):
    """The results of an unbroken run on local worker processes. Read them, or change a copy: `out`."""
    folder = tmp_path_factory.mktemp("finished")
    process_scans(scans / "a.nii.gz", folder, method=COARSE)  # One process compiles the kernels, not each worker.
    assert process_scans(scans, folder, method=COARSE).measured == 2
    return folder


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def own_scans(scans, tmp_path):
    return shutil.copytree(scans, tmp_path / "scans")


@pytest.fixture
def mri(cli, segmented, monkeypatch):
    """`forecog mri` with the coarse method. Local jobs run in this process, where `segmented` sees them."""
    monkeypatch.setattr("forecog.workers.pools.on_processes", lambda run, jobs, *_, **__: ((j, run(j)) for j in jobs))
    return lambda *arguments, voxel_size=COARSE.voxel_size: cli("mri", *arguments, "--voxel-size", voxel_size)


def contents(folder):
    """Every file of a folder of results, except the locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".forecog" not in path.parts)
    return {path.relative_to(folder).as_posix(): hashlib.sha256(_unpacked(path)).hexdigest() for path in files}


def _unpacked(path):
    """ISA-L may compress the same image to other bytes in another process. A file cut short still fails here."""
    content = path.read_bytes()
    is_compressed = content.startswith(b"\x1f\x8b") and ".partial-" not in path.name
    return gzip.decompress(content) if is_compressed else content
