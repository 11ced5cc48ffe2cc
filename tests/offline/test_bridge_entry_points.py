"""What the lab's libibverbs cannot show: ibv_reg_mr_ex, and a library outside the global scope."""

import os
import subprocess
import sys

import fake_verbs
from tool import PROGRAM

SCRIPT = """
import ctypes, os
class Region(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in ("context", "pd", "addr", "length")]
    _fields_ += [(name, ctypes.c_uint32) for name in ("handle", "lkey", "rkey")]
ctypes.CDLL("libibverbs.so.1", os.RTLD_LOCAL)
register = ctypes.CDLL(None, use_errno=True).ibv_reg_mr_ex
register.restype = ctypes.POINTER(Region)
for given in (2, 2 | 1, 2 | 16, 2 | 32):
    region = register(None, (ctypes.c_uint64 * 8)(5000, 0, given, 0x7007, (1 << 40) + 7, 0, 0, 99))
    it = region.contents if region else None
    print(*((it.addr - (1 << 40), it.length, it.lkey, it.rkey, it.handle) if it else [ctypes.get_errno()]))
"""


def test_the_extended_entry_point_from_a_plug_in(tmp_path):
    fake_verbs.build(tmp_path)
    bridge = PROGRAM.with_name("libpeermem-bridge.so")
    environment = {**os.environ, "LD_LIBRARY_PATH": tmp_path, "LD_PRELOAD": bridge}
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert lines.splitlines() == ["7 5000 7 7 0", f"7 5000 7 {0x7007} 0", "7 5000 7 7 99", "14"]
