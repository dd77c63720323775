import json
from pathlib import Path

from helpers import python


def test_every_kernel_assembles_in_float32_without_spills_and_fits(tmp_path):
    done = python(Path(__file__).with_name("assemble.py"), NUMBA_ENABLE_CUDASIM="0", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 0, done.stderr
    devices = json.loads(done.stdout)
    assert "gru 128 back" in devices["75"] and "lstm 128" in devices["80"] and "lstm 96 back" in devices["90"]
    for sm, kernels in devices.items():
        for name, facts in kernels.items():
            assert (facts["float64"], facts["local_bytes"], facts["parameters"]) == (False, 0, 0), (sm, name)
            assert facts["shared_bytes"] <= facts["limit"] and 0 < facts["registers"] * facts["threads"] <= 65_536
