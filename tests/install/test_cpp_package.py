"""Each way of getting the C++ library gives a program that trains a network."""

import os
import re
import shlex

import pytest

TRAINED = "0 1 1 0 refused\n"


def test_find_package(prefix, build, run, source, consumer):
    name = f"found-{prefix.name.split()[-1]}"
    folder = build(consumer, name, ROUTE="find_package", CMAKE_PREFIX_PATH=prefix)
    assert run(folder / "train") == TRAINED
    assert "libmpi" not in run("ldd", folder / "train")
    job = ("timeout", "60", source / "scripts/mpirun_here", "-n", "2", folder / "ranks")
    assert run(*job) == "2 ranks\n"
    assert run("sh", "-c", '"$@" fail; echo $?', "sh", *job) == "7\n"


def test_pkg_config(prefix, run, consumer, tmp_path):
    (module,) = prefix.rglob("tensel.pc")
    flags = run("pkg-config", "--cflags", "--libs", "tensel", PKG_CONFIG_PATH=module.parent)
    compiler = os.environ.get("CXX", "c++")
    run(
        compiler,
        "-std=c++23",
        consumer / "train.cpp",
        *shlex.split(flags),
        "-o",
        tmp_path / "train",
    )
    assert run(tmp_path / "train") == TRAINED


def test_installed_program_runs(prefix, run):
    assert "GFLOP/s" in run(prefix / "bin/tensel_bench", "step", "tiny", "--seconds", "0")
    assert run(prefix / "bin/tensel", "--version").startswith("tensel ")


def test_package_files_name_no_absolute_path(prefix, outside):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    assert [file.name for file in files if str(outside) in file.read_text()] == []


def test_shared_library_exports_only_the_public_api(shared_prefix, run):
    (library,) = shared_prefix.rglob("libtensel.so")
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", "-j", library).splitlines()
    headers = " ".join(header.read_text() for header in shared_prefix.rglob("*.h"))
    public_words = set(re.findall(r"\w+", headers))

    def is_public(symbol):
        if symbol.startswith("tensel_"):
            return symbol in public_words
        name = re.search(r"(?:^| )tensel((?:::~?\w+)+)", symbol.split("(")[0].split("<")[0])
        return name is not None and public_words.issuperset(re.findall(r"\w+", name[1]))

    assert any(symbol.startswith("tensel::matmul(") for symbol in symbols)
    assert [symbol for symbol in symbols if not is_public(symbol)] == []


@pytest.mark.parametrize("route", ["add_subdirectory", "FetchContent"])
def test_included_project_builds_the_library_alone(route, build, run, source, consumer, tmp_path):
    folder = build(consumer, route, ROUTE=route, TENSEL_SOURCE=source)
    assert run(folder / "train") == TRAINED

    targets = run("ninja", "-C", folder, "-t", "targets", "all")
    assert re.findall(r"(\S+): CXX_EXECUTABLE_LINKER", targets) == ["train"]
    run("cmake", "--install", folder, "--prefix", tmp_path)
    assert list(tmp_path.iterdir()) == []
