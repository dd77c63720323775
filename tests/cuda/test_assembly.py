import json
from pathlib import Path

import pytest
from helpers import python


@pytest.mark.parametrize(("sm", "tightest"), [("75", "gru 128 back"), ("80", "lstm 128"), ("90", "lstm 96 back")])
def test_every_kernel_assembles_in_float32_without_spills_and_fits(tmp_path, sm, tightest):
    done = python(Path(__file__).with_name("assemble.py"), sm, NUMBA_ENABLE_CUDASIM="0", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)[sm]
    assert tightest in kernels
    for name, facts in kernels.items():
        assert (facts["float64"], facts["local_bytes"], facts["parameters"]) == (False, 0, 0), name
        assert facts["shared_bytes"] <= facts["limit"] and 0 < facts["registers"] * facts["threads"] <= 65_536
