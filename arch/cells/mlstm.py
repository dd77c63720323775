"""The mLSTM of xLSTM (Beck et al., 2024): an LSTM whose cell is a matrix, with an exponential input gate."""

from seqlab.arch.cells.cell import Named
from seqlab.arch.cells.design import MixerDesign
from seqlab.arch.cells.matrix import KEYS, MATRIX, NUMBER, VALUES, MatrixCell, outer, read
from seqlab.arch.functions import exp, log, maximum, minimum, softplus, sqrt, sum_keys

LARGEST_EXPONENT = 80  # exp overflows float32 a little above it


class MLSTMCell(MatrixCell):
    label = "mLSTM"
    summary = "xLSTM's cell with a matrix memory"
    gates = {"q": KEYS, "k": KEYS, "v": VALUES, "i": NUMBER, "f": NUMBER}
    states = {"S": MATRIX, "n": KEYS, "m": NUMBER}
    initial = {"i": (-0.1, 0.1), "f": (3.0, 6.0)}
    chrono = {"f": lambda draw: log(draw.lag)}
    design = MixerDesign(
        heads=4,
        expansion=2,
        up_projection=True,
        convolution=4,
        convolution_bias=True,
        output_gate="silu",
        norm="group",
        widening=0,
        not_convolved=("v",),
        zero_weights=("i", "f"),
    )

    def step(self, z: Named, before: Named) -> Named:
        log_f = before.m - softplus(-z.f)
        m = maximum(log_f, z.i)  # S and n are both kept divided by exp(m), so that neither can overflow
        f = exp(log_f - m)
        k = z.k * (exp(z.i - m) / sqrt(z.key_size))
        S, n = f * before.S + outer(k, z.v), f * before.n + k
        one = exp(minimum(-m, LARGEST_EXPONENT))  # divided by exp(m) too
        return Named(h=read(S, z.q * (1 / (maximum(abs(sum_keys(n * z.q)), one) + 1e-6))), S=S, n=n, m=m)
