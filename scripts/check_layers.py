"""Checks that each folder includes only from itself and from the layers before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# In order. Each folder of src/ owns include/tensel/FOLDER.h, include/tensel/FOLDER/ and the
# public headers that are listed with it.
LAYERS = {
    "core": "allocator cancel device dims dtype error export function_ref runtime scalar",
    "primitives": "",
    "backends": "",
    "ops": "grad_mode tensor tracing",
    "autodiff": "",
    "compiler": "compile",
    "composed": "",
    "nn": "state_dict",
    "optim": "",
    "data": "",
    "formats": "",
    "onnx": "",
    "c": "",
    "clients": "tensel",
}
CLIENTS = ("bench", "cli", "examples", "mpi", "python")

RANKS = {layer: rank for rank, layer in enumerate(LAYERS)}
OWNERS = {name: layer for layer, names in LAYERS.items() for name in (layer, *names.split())}


def layer_of(path: Path) -> str:
    match path.relative_to(ROOT).parts:
        case ("src", folder, _, *_) if folder in LAYERS:
            return folder
        case ("include", "tensel", name, *_) if name.removesuffix(".h") in OWNERS:
            return OWNERS[name.removesuffix(".h")]
        case (folder, *_) if folder in CLIENTS:
            return "clients"
    sys.exit(f"{path.relative_to(ROOT)} is in no layer; add it to {Path(__file__).name}")


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    """The line number and the file of each include that names one of our files."""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            candidates = (
                base / match[1] for base in (path.parent, ROOT / "include", ROOT / "src", ROOT)
            )
            if found := next(filter(Path.is_file, candidates), None):
                yield number, found.resolve()


def violations(path: Path) -> Iterator[str]:
    layer = layer_of(path)
    for number, included in includes(path):
        place = f"{path.relative_to(ROOT)}:{number}"
        name = included.relative_to(ROOT)
        if included.is_relative_to(ROOT / "src") and not path.is_relative_to(ROOT / "src"):
            yield f"{place}: {name} is internal"
        elif RANKS[layer_of(included)] > RANKS[layer]:
            yield f"{place}: {layer} may not use {layer_of(included)}, but includes {name}"


def main() -> None:
    paths = [path for folder in ("include", "src", *CLIENTS) for path in (ROOT / folder).rglob("*")]
    problems = [
        problem
        for path in sorted(paths)
        if path.suffix in (".h", ".cpp")
        for problem in violations(path)
    ]
    if problems:
        sys.exit("\n".join(problems))


main()
