"""Runs each C++ and Python block of README.md and docs/, in a temporary folder.

A C++ block is a whole program or the statements of one. TENSEL_BUILD_DIR names the build to use.
"""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TENSEL_BUILD_DIR", ROOT / "build/release"))
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
TUTORIAL = "docs/tutorial.md"
PRELUDE = "#include <tensel/tensel.h>\n#include <iostream>\nnamespace ts = tensel;\n"


class Block(NamedTuple):
    page: str
    line: int
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def located(self):
        """Makes the compiler's messages point into the page."""
        return f'#line {self.line} "{self.page}"\n{self.code}'


def blocks(language):
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")]):
        text = page.read_text()
        for match in FENCE.finditer(text):
            if match[2] == language:
                line = text.count("\n", 0, match.start(3)) + 1
                yield Block(str(page.relative_to(ROOT)), line, textwrap.dedent(match[3]))


PROGRAMS = [block for block in blocks("cpp") if re.search(r"\bmain\(", block.code)]
STATEMENTS = [block for block in blocks("cpp") if block not in PROGRAMS]


def uses_mpi(code):
    return "<tensel/mpi.h>" in code


def run(*command, cwd=None, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def compile_program(prefix, tmp_path_factory):
    (module,) = prefix.rglob("tensel.pc")
    flags = run("pkg-config", "--cflags", "--libs", "tensel", PKG_CONFIG_PATH=module.parent)

    def compile_program(code):
        folder = tmp_path_factory.mktemp("program")
        (folder / "main.cpp").write_text(code)
        compiler, *more = (
            ("mpicxx", "-ltensel_mpi") if uses_mpi(code) else (os.environ.get("CXX", "c++"),)
        )
        run(compiler, "-std=c++23", "main.cpp", *more, *shlex.split(flags), cwd=folder)
        return folder / "a.out"

    return compile_program


@pytest.fixture(scope="module")
def statement_runner(compile_program):
    """One program for all blocks, so that the headers are parsed once. It runs the one named."""
    code = PRELUDE
    for index, block in enumerate(STATEMENTS):
        code += f"int block_{index}() {{\n{block.located()}return 0;\n}}\n"
    code += "int main(int, char** argv) {\n"
    for index, block in enumerate(STATEMENTS):
        code += f'if (argv[1] == std::string("{block}")) return block_{index}();\n'
    return compile_program(code + "return 1;\n}\n")


@pytest.mark.parametrize("block", STATEMENTS, ids=str)
def test_cpp_statements(block, statement_runner, tmp_path):
    run(statement_runner, str(block), cwd=tmp_path)


@pytest.mark.parametrize("block", [b for b in PROGRAMS if b.page != TUTORIAL], ids=str)
def test_cpp_program(block, compile_program, tmp_path):
    launcher = (ROOT / "scripts/mpirun_here", "-n", "2") if uses_mpi(block.code) else ()
    run(*launcher, compile_program(block.located()), cwd=tmp_path)


def test_tutorial(prefix, compile_program, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{prefix / 'bin'}:{os.environ['PATH']}"
    _, predicted, described = (
        run("bash", "-c", block.code, cwd=tmp_path, PATH=path)
        for block in blocks("sh")
        if block.page == TUTORIAL
    )
    *_, shown = (block.code for block in blocks("text") if block.page == TUTORIAL)
    assert shown in described
    (program,) = (block for block in PROGRAMS if block.page == TUTORIAL)
    rent = float(run(compile_program(program.located()), cwd=tmp_path).split()[0])
    assert rent == pytest.approx(float(predicted.split()[1]), rel=1e-5)
    assert rent == pytest.approx(1160, rel=0.05)


@pytest.mark.parametrize("block", list(blocks("python")), ids=str)
def test_python(block, tmp_path):
    (tmp_path / "main.py").write_text("\n" * (block.line - 1) + block.code)
    run(sys.executable, "main.py", cwd=tmp_path, PYTHONPATH=BUILD / "python")
