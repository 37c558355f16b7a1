"""Prints what building and importing the package needs, and the extras named as arguments."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
requirements = settings["build-system"]["requires"] + settings["project"]["dependencies"]
for extra in sys.argv[1:]:
    requirements += settings["project"]["optional-dependencies"][extra]
print("\n".join(requirements))
