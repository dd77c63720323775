"""SOAP (Vyas et al., 2024): Adam, on each matrix's gradient G as seen in the eigenvectors of G Gᵀ and of Gᵀ G.

Adam scales each weight by itself. In these bases the weights are nearly uncorrelated, so that is nearly enough.
The first step only finds the bases. After it, they are refreshed now and then, on the host.
"""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from seqlab.arch.backends import Array, Backend, Buffers
from seqlab.arch.optimisers.adam import Adam, adam_direction, descend
from seqlab.arch.optimisers.optimiser import clipped

LARGEST_SIDE = 384  # a longer one, such as a vocabulary, is left as it is
EARLY_REFRESHES = (1, 2, 4, 10)  # the steps after which the bases are refreshed
REFRESH_EVERY = 20  # steps, after those


@cache
def _thread_pools() -> Any:
    import_module("scipy.linalg")  # which has a BLAS of its own
    return ThreadpoolController()


class Side(NamedTuple):
    """The rows or the columns of a matrix."""

    axis: int
    products: Array  # the sum of G Gᵀ or of Gᵀ G, in which old steps count for less
    basis: Array  # its eigenvectors, as columns

    @classmethod
    def new(cls, backend: Backend, axis: int, size: int) -> "Side":
        backend.put(np.eye(size), basis := backend.empty(size, size))
        return cls(axis, backend.zeros(size, size), basis)


class Matrix(NamedTuple):
    gradient: Array
    m: Array  # Adam's averages, in the bases
    v: Array
    sides: list[Side]


class SOAP(Adam):
    BETA2 = 0.99

    def _allocate(self) -> None:
        self.buffers = Buffers(self.backend)
        self.matrices = []
        for parameter in self.parameters.matrices():
            g, m, v = (
                self.parameters.matrix_in(flat, parameter) for flat in (self.parameters.gradients, *self.moments)
            )
            sides = [Side.new(self.backend, axis, size) for axis, size in enumerate(g.shape) if size <= LARGEST_SIDE]
            self.matrices.append(Matrix(g, m, v, sides))

    def factors_ahead(self, learning_rates: Array) -> Array:
        before = self.steps + np.arange(len(learning_rates))
        return self._factors(np.where(before, learning_rates, 0), np.maximum(before, 1))

    def _move(self, w: Array, g: Array) -> None:
        backend = self.backend
        backend.map(clipped, (g,), (g,), self.norm, self.per_cap)
        for G, _, _, sides in self.matrices:
            for side in sides:
                backend.matmul(G.T if side.axis else G, G if side.axis else G.T, side.products, add=True)
            self._change_bases(G, sides, back=False)
        backend.map(adam_direction, (g, *self.moments), (g, *self.moments), *self._averaging())
        for G, _, _, sides in self.matrices:
            self._change_bases(G, sides, back=True)
        backend.map(descend, (w, g), (w,), self.factor(0))

    def _change_bases(self, G: Array, sides: list[Side], back: bool) -> None:
        """G becomes Lᵀ G R, for the bases L and R; or going back, L G Rᵀ."""
        source = G
        target = self.buffers.get("half way", *G.shape)
        for axis, _, basis in sides:
            if axis == 0:
                self.backend.matmul(basis if back else basis.T, source, target)
            else:
                self.backend.matmul(source, basis.T if back else basis, target)
            source, target = target, source
        if source is not G:
            self.backend.put(source, G)

    def steps_unattended(self) -> float:
        upcoming = [step for step in EARLY_REFRESHES if step > self.steps]
        return upcoming[0] - self.steps if upcoming else REFRESH_EVERY - self.steps % REFRESH_EVERY

    def count_steps(self, count: int) -> None:
        is_due = count == self.steps_unattended()
        super().count_steps(count)
        if is_due:
            with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
                for matrix in self.matrices:
                    self._refresh(matrix)
        if self.steps == 1:
            for moment in self.moments:
                self.backend.clear(moment)

    def _refresh(self, matrix: Matrix) -> None:
        """One round of power iteration on each basis. Adam's averages follow their eigenvectors."""
        backend = self.backend
        m, v = backend.host(matrix.m), backend.host(matrix.v)
        kept = self.BETA2 ** min(self.steps, REFRESH_EVERY)  # the products fade here, not at each step
        for axis, products, basis in matrix.sides:
            P, old = backend.host(products), backend.host(basis)
            if not np.isfinite(P).all():  # the run has diverged
                return
            if self.steps == 1:
                new = np.linalg.eigh(P.astype(np.float64))[1][:, ::-1]
            else:
                moved = P @ old
                largest_first = np.argsort(-np.einsum("ij,ij->j", old, moved), kind="stable")
                new = _orthonormal(moved[:, largest_first])
                m = m @ (old.T @ new) if axis else (new.T @ old) @ m
                v = v.take(largest_first, axis)
            backend.put(new, basis)
            backend.put(kept * P, products)
        backend.put(m, matrix.m)
        backend.put(v, matrix.v)

    def _kept(self) -> list[Array]:
        sides = [side for matrix in self.matrices for side in matrix.sides]
        return [*self.moments, *(side.products for side in sides), *(side.basis for side in sides)]


@cache
def _qr_routines(dtype: np.dtype[Any]) -> Any:
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(("geqrf", "orgqr"), dtype=dtype)


def _orthonormal(columns: Array) -> Array:
    """The Q of a QR decomposition. LAPACK is called directly, since on small matrices the wrappers cost more."""
    factorise, expand = _qr_routines(columns.dtype)
    reflectors, scales, _, _ = factorise(columns)
    return expand(reflectors, scales)[0]
