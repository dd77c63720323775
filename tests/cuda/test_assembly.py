import json
from pathlib import Path

import pytest
from helpers import python


@pytest.mark.parametrize(
    ("sm", "shared_limit", "sizes"), [(75, 64 * 1024, [33, 128]), (80, 163 * 1024, [128]), (90, 227 * 1024, [128, 256])]
)
def test_every_kernel_assembles_in_float32_without_spills_and_fits(tmp_path, sm, shared_limit, sizes):
    script = Path(__file__).with_name("assemble.py")
    done = python(script, sm, shared_limit, *sizes, NUMBA_ENABLE_CUDASIM="0", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)
    assert "gru 128 back" in kernels and (sm == 75 or "lstm 128" in kernels)
    for name, facts in kernels.items():
        assert (facts["float64"], facts["local_bytes"], facts["parameters"]) == (False, 0, 0), name
        assert facts["shared_bytes"] <= shared_limit and 0 < facts["registers"] * facts["threads"] <= 65_536, name
