import numpy as np

from driftmill.learners import ELM, Clusterer


class Cells(Clusterer):
    """A row's cluster is the column in which it most exceeds the mean."""

    def rebuild(self, x, clusters):
        self.n_clusters_, self.mean_ = 3, x[:, :3].mean(axis=0)
        return self.update(x)

    def update(self, x):
        return self.assign(x)[0]

    def assign(self, x):
        return (x[:, :3] - self.mean_).argmax(axis=1), np.ones(len(x), np.float32)


class SmallELM(ELM):
    """It inherits the attributes of one of driftmill's learners."""

    def __init__(self, nodes=16):
        super().__init__(nodes=nodes)
