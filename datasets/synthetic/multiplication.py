"""The multiplication problem (Hochreiter and Schmidhuber, 1997): as adding, but a sum in a memory cell will not do.

value   0.3  0.9  0.1  0.4  0.2  0.7        value   0.5  0.8  0.6  0.1  0.3  0.9
marker   0    1    0    0    1    0         marker   1    0    0    1    0    0
answer                          0.18        answer                          0.05
"""

import numpy as np

from seqlab.datasets.synthetic.adding import Adding


class Multiplication(Adding):
    name = "multiplication"
    summary = "multiply the two marked numbers, one in each half of the sequence"
    threshold = 0.003
    baseline = 7 / 144
    baseline_name = "always answer 1/4"
    combine = np.multiply
