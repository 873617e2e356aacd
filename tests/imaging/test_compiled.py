import os
import subprocess
import sys

KERNEL = """
from bids_lesionsim.imaging.compiled import kernel

@kernel
def total(n):
    return sum(range(n))

print(total(5), len(total.stats.cache_hits))
"""


def test_damaged_compiled_code_is_compiled_again(tmp_path):
    (tmp_path / "job.py").write_text(KERNEL)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        words = [sys.executable, tmp_path / "job.py"]
        return subprocess.run(words, env=env, capture_output=True, text=True, check=True).stdout

    assert run() == "10 0\n"
    (code,) = tmp_path.rglob("*.nbc")
    content = code.read_bytes()
    code.write_bytes(content[:200] + bytes(400) + content[600:])
    assert [run(), run()] == ["10 0\n", "10 1\n"]
