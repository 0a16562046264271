"""The disk cache of kernels that are built on vectors.py."""

import os
import subprocess
import sys
from pathlib import Path

from cellpulse.cnn import vectors

KERNEL = """
from vectors import VECTOR_BYTES, entry

@entry
def width():
    return VECTOR_BYTES

print(width(), len(width.stats.cache_hits))
"""


def test_the_cache_is_used_until_vectors_is_edited(tmp_path):
    def run(source):
        (tmp_path / "vectors.py").write_text(source)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", tmp_path / "kernel.py"], env=environment).split()

    (tmp_path / "kernel.py").write_text(KERNEL)
    source = Path(vectors.__file__).read_text()
    assert run(source) == [b"256", b"0"]
    assert run(source) == [b"256", b"1"]
    assert run(source.replace("VECTOR_BYTES = 256", "VECTOR_BYTES = 128")) == [b"128", b"0"]
