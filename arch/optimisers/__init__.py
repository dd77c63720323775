"""From a gradient to new weights. Each optimiser is written once, against the back end's operations."""

from seqlab.arch.optimisers.adam import Adam
from seqlab.arch.optimisers.muon import Muon
from seqlab.arch.optimisers.optimiser import Optimiser
from seqlab.arch.optimisers.sgd import SGD
from seqlab.arch.optimisers.soap import SOAP

__all__ = ["OPTIMISERS", "SGD", "SOAP", "Adam", "Muon", "Optimiser"]

OPTIMISERS: dict[str, type[Optimiser]] = {"adam": Adam, "sgd": SGD, "soap": SOAP, "muon": Muon}
