import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")

SCRIPT = """
import os, sys
from jaxtec.heap import restart_on_huge_pages
restart_on_huge_pages("tool")
print(os.getenv("GLIBC_TUNABLES"), sys.argv[1:], sys.stdin.read())
"""
HUGE = "glibc.malloc.hugetlb=1"


@pytest.mark.parametrize(
    ("launch", "own_setting", "expected"),
    [
        (["-m", "tool.main"], None, HUGE),
        (["bin/tool"], None, HUGE),
        (["-m", "tool.main"], "", ""),
        (["tool/main.py"], None, "None"),
        (["-c", "import tool.main"], None, "None"),
    ],
)
def test_only_our_own_programs_restart_and_they_keep_their_input(
    tmp_path, launch, own_setting, expected
):
    for path in (tmp_path / "tool/main.py", tmp_path / "bin/tool"):
        path.parent.mkdir()
        path.write_text(SCRIPT)
    environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    environment |= {} if own_setting is None else {"GLIBC_TUNABLES": own_setting}
    printed = subprocess.check_output(
        [sys.executable, *launch, "a b"], cwd=tmp_path, env=environment, input="typed", text=True
    )
    assert printed == f"{expected} ['a b'] typed\n"


def test_a_worker_thread_gets_its_freed_scratch_space_back_without_faults():
    script = """
import resource, threading
from jaxtec.heap import keep_freed_memory
keep_freed_memory()
def work():
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        blocks = [b"x" * (30 << 20) for _ in range(4)]
        del blocks
    print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
threading.Thread(target=work).start()
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 30
