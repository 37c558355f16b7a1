"""usage: add_licenses.py WHEEL

Adds to the wheel the licences of the libraries that it is built from, as Debian installs them.
"""

import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

DEBIAN_PACKAGES = {
    "fmt": "libfmt-dev",
    "highway": "libhwy-dev",
    "nlohmann-json": "nlohmann-json3-dev",
    "protozero": "libprotozero-dev",
}
APACHE = "/usr/share/common-licenses/Apache-2.0"


def licenses() -> dict[str, str]:
    nanobind = importlib.metadata.distribution("nanobind")
    header = nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h").read_text()
    texts = {
        "nanobind": nanobind.read_text("licenses/LICENSE") or sys.exit("nanobind has no licence"),
        "robin-map": header[: header.index("*/")] + "*/\n",
    }
    for name, package in DEBIAN_PACKAGES.items():
        path = Path("/usr/share/doc", package, "copyright")
        if not path.exists():
            print(f"There is no {path}: add the licence of {name} before you publish the wheel.")
            continue
        text = path.read_text()
        texts[name] = text + Path(APACHE).read_text() if APACHE in text else text
    return texts


def main(wheel: Path) -> None:
    command = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*command, "unpack", "--dest", folder, wheel], check=True)
        (metadata,) = Path(folder).glob("*/*.dist-info")
        bundled = metadata / "licenses/bundled"
        bundled.mkdir()
        for name, text in licenses().items():
            (bundled / name).write_text(text)
        subprocess.run([*command, "pack", "--dest-dir", wheel.parent, metadata.parent], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
