"""The asv suite. Its workloads are those of `seqlab speed`."""
