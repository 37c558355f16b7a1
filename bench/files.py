"""Models' files, which take seconds to make and so are kept in build/models."""

import os
import subprocess
import sys
import zlib
from pathlib import Path

from .contest import ROOT


def cache_folder(*sources: str) -> Path:
    """A folder that lasts until one of these files changes."""
    text = b"".join((ROOT / source).read_bytes() for source in sources)
    folder = ROOT / "build/models" / f"{zlib.crc32(text):08x}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def downloaded(repository: str, file: str) -> Path:
    """From the Hugging Face Hub, which is not asked again once the file is cached."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(repository, file)
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(repository, file))


def run_with_torch(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | {"BENCH_ENGINE": "torch"}
    subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)
