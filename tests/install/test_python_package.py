"""Each way of installing the Python package gives an environment that trains a network."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TRAINED = "0 1 1 0\n"


@pytest.fixture
def install(run, tmp_path):
    """Installs a requirement into a new environment, and returns its interpreter."""

    def install(requirement):
        run(sys.executable, "-m", "venv", tmp_path / "venv")
        python = tmp_path / "venv/bin/python"
        run(python, "-m", "pip", "install", requirement)
        return python

    return install


def test_wheel(install, run, consumer, tmp_path):
    run(ROOT / "dev", "wheel", tmp_path / "dist")
    (wheel,) = (tmp_path / "dist").iterdir()
    assert "manylinux" in wheel.name
    python = install(wheel)
    assert run(python, consumer / "train.py") == TRAINED

    installed = run(python, "-m", "pip", "freeze").splitlines()
    assert {line.split("==")[0].split()[0] for line in installed} == {"numpy", "tensel"}
    (package,) = tmp_path.glob("venv/lib/*/site-packages/tensel")
    assert (package / "py.typed").exists()
    assert list(package.rglob("*.pyi"))

    (licenses,) = tmp_path.glob("venv/lib/*/site-packages/tensel-*.dist-info/licenses")
    for library in "fmt", "highway", "nanobind", "nlohmann-json", "protozero", "robin-map":
        assert "Copyright" in (licenses / "bundled" / library).read_text()
    assert "TERMS AND CONDITIONS" in (licenses / "bundled/highway").read_text()

    # This machine has Highway and fmt, so training alone would not show that the wheel needs them.
    (extension,) = package.rglob("*.so")
    for line in run("ldd", extension).splitlines():
        assert str(tmp_path) in line or not ("libhwy" in line or "libfmt" in line)
    # Its C++ library is also newer than many systems'.
    versions = run("readelf", "--version-info", extension)
    assert "GLIBC_" in versions and "GLIBCXX_" not in versions


def test_git_url(install, run, source, consumer):
    python = install(f"git+{source.as_uri()}")
    assert run(python, consumer / "train.py") == TRAINED
