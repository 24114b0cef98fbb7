"""Which rows the paper's method trains on: it keeps no memory, and replaces them all after a verdict."""

import numpy as np

from driftmill.learners.feature_samples.drift_type import CONDITIONAL, Rarity
from driftmill.learners.feature_samples.pseudo_labels import SeededClusters
from driftmill.learners.feature_samples.samples import ENOUGH_OF_A_CLASS, TRAINING_ROWS, Samples
from driftmill.model.encoder import Encoder
from driftmill.rows import Rows
from driftmill.state import Stateful

_NO_ROWS = Rows.from_numbers(np.empty((0, 0)))


class PaperMethod(Stateful, stored_as="paper-method"):
    """Holds raw rows, so that a change of encoding alters nothing here."""

    def __init__(self) -> None:
        nothing = Samples(_NO_ROWS, np.empty(0, np.int64))
        self.training = self.spares = self.probes = self.feature_samples = nothing
        self.has_changed = False
        """Whether `training` is newer than the model."""
        self.unlabelled = _NO_ROWS
        self.searched: Rows | None = None
        """The chunk in which a search found a minority, until the next one has been pseudo-labelled."""

    @property
    def is_starting(self) -> bool:
        """Whether too few labels are known for a model of two classes."""
        return bool(np.count_nonzero(np.bincount(self.spares.y) >= ENOUGH_OF_A_CLASS) < 2)

    def see_unlabelled(self, rows: Rows) -> None:
        self.unlabelled = rows[-TRAINING_ROWS:].copy()

    def take_labels(self, probes: Samples, found: Samples, rarity: Rarity) -> None:
        """Takes the answers to regular requests and to the search."""
        labelled = probes.plus(found)
        is_short = np.bincount(self.spares.y, minlength=labelled.y.max() + 1) < ENOUGH_OF_A_CLASS
        self.spares = self.spares.plus(labelled, ENOUGH_OF_A_CLASS)
        self.probes = self.probes.plus(probes)
        if is_short[labelled.y].any():
            self._train_on(self.training.plus(labelled))
        if len(found.y):
            samples = self.feature_samples = self.feature_samples.plus(found)
            if rarity.is_rare(samples.y).any() and np.ptp(samples.y):
                self._train_on(samples)
                self.searched = self.unlabelled

    def end_round(self, verdict: str, encoder: Encoder) -> None:
        if verdict == CONDITIONAL:
            self._train_on(self.probes)
        elif self.searched is not None and len(self.unlabelled):
            seeds = self.feature_samples
            clusters = SeededClusters(
                encoder.transform(seeds.rows), seeds.y, encoder.transform(self.searched)
            )
            pseudo = Samples(self.unlabelled, clusters.label(encoder.transform(self.unlabelled)))
            self._train_on(pseudo.plus(self.probes))
        self.feature_samples, self.probes = self.probes, self.probes[:0]
        self.searched = None

    def _train_on(self, samples: Samples) -> None:
        """These rows alone, and the newest few of any class that they lack."""
        self.training = self.spares[~np.isin(self.spares.y, samples.y)].plus(samples)
        self.has_changed = True
