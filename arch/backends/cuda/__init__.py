"""The GPU back end: kernels in Numba, and CuPy for memory, launches and cuBLAS."""

from importlib.util import find_spec

from seqlab.arch.backends import Backend


def make_backend() -> Backend:
    if not (find_spec("numba_cuda") and find_spec("cupy")):
        raise OSError(
            'the cuda back end needs numba-cuda and CuPy; in the checkout, run pip install ".[cuda]" '
            '(or ".[cuda12]" for CUDA 12)'
        )
    from seqlab.arch.backends.cuda.backend import CudaBackend

    return CudaBackend()
