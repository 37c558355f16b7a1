import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    """A folder outside the checkout. Builds in it sit two levels below their source, as the
    presets' do, so that ccache finds the library's objects again."""
    return tmp_path_factory.mktemp("outside")


@pytest.fixture(scope="session")
def run(outside):
    """Runs a command with nothing in its environment that leads to the checkout's build."""
    hidden = ("PYTHONPATH", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    environment |= {"CCACHE_BASEDIR": str(outside), "TMPDIR": str(outside)}

    def run(*command, cwd=outside, **variables):
        result = subprocess.run(
            command, cwd=cwd, env=environment | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def source(outside, run):
    """A git repository that holds the working tree, uncommitted changes included."""
    copy = outside / "tensel"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="session")
def consumer(outside):
    return shutil.copytree(Path(__file__).parent / "consumer", outside / "consumer")


@pytest.fixture(scope="session")
def build(run, source):
    def build(project, name, **options):
        folder = source / "build" / name
        definitions = [f"-D{key}={value}" for key, value in options.items()]
        run("cmake", "-GNinja", "-DCMAKE_BUILD_TYPE=Release", project, "-B", folder, *definitions)
        run("cmake", "--build", folder)
        return folder

    return build


def install(kind, build, run, source, outside):
    """Installs, then moves the prefix and deletes the build."""
    shared = kind == "shared"
    folder = build(source, kind, BUILD_SHARED_LIBS=shared, BUILD_TESTING=0, TENSEL_EXAMPLES=0)
    run("cmake", "--install", folder, "--prefix", outside / "first")
    shutil.rmtree(folder)
    return (outside / "first").rename(outside / f"moved {kind}")


@pytest.fixture(scope="session")
def static_prefix(build, run, source, outside):
    return install("static", build, run, source, outside)


@pytest.fixture(scope="session")
def shared_prefix(build, run, source, outside):
    return install("shared", build, run, source, outside)


@pytest.fixture(params=["static", "shared"])
def prefix(request):
    return request.getfixturevalue(f"{request.param}_prefix")
