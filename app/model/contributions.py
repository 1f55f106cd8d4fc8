"""How much each column of a row adds to its prediction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.errors import Invalid, TooLarge
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.inspection.herding import products_and_distances
from app.learning.inspection.mixtures import FeatureMixer, Mixer, TermMixer
from app.learning.inspection.orders import balanced_orders
from app.learning.inspection.shapley import Plan, Shapley
from app.model.reference import Reference
from app.system.cores import available_cores
from app.system.sweep import blas_on_one_thread, sweep

# In operations, of which a core does some 5 billion a second.
USUAL_ROW_WORK, MOST_WORK = 500_000_000, 10**12
ROW_OVERHEAD, SETUP_WORK = 1_000_000, 100_000_000
MOST_PAIRS, MOST_PAIRS_OF_A_SUM = 1000, 256  # a link bends a sum but little
MOST_VALUES = 4_000_000  # predictions that are held at once, for one row or for a few
ROUNDING_ALLOWED = 3e-3  # in float32, of the predictions' deviation; the walks average it out


@dataclass(frozen=True)
class Explainer:
    reference: Reference

    @cached_property
    def refusal(self) -> str | None:
        """Why the model cannot be explained, if so."""
        reference, model = self.reference, self.reference.model
        if model.has_labels_only:
            return "`explain` needs probabilities, which this model lacks. Fit it again."
        if not reference.n_rows and not (reference.is_linear and reference.mean is not None):
            return (
                "`explain` needs a sample of the training rows, and this model was stored without "
                "one. Fit it again."
            )
        return None

    def work(self, n_rows: int) -> int:
        """About how many operations it takes to explain so many rows. Refuses too many."""
        if self.refusal:
            raise Invalid(self.refusal)
        reference = self.reference
        if reference.is_linear:
            return SETUP_WORK + n_rows * reference.model.work_per_row
        per_row = ROW_OVERHEAD + self._plan.n_mixtures * reference.mixture_work
        if per_row > MOST_WORK or self._n_values > MOST_VALUES:
            raise TooLarge(
                "This model has too many columns and outputs for `explain`. Its record's "
                "`relevance` ranks the columns; fit it on fewer."
            )
        if n_rows > (most := MOST_WORK // per_row):
            raise TooLarge(
                f"`explain` takes at most {most:,} rows in one request with this model. Send them "
                "in several: a row's explanation is the same in any batch."
            )
        return SETUP_WORK + n_rows * per_row

    @cached_property
    def base(self) -> Array:
        """By output: the mean prediction of the background."""
        return self._shapley.base

    def __call__(self, X: Features, predictions: Array, chosen: Array | None) -> Array:
        """(n, columns, outputs); or only of the output that is `chosen` for each row."""
        mixer = self._mixer
        if self.reference.is_linear:
            assert isinstance(mixer, TermMixer)
            terms = mixer.terms(X)
            terms -= mixer.background_terms
            return terms
        found = np.empty((len(X), mixer.n_columns, predictions.shape[1] if chosen is None else 1))

        def explain(row: int) -> None:
            x, prediction = X[row : row + 1], predictions[row]
            is_quick = quick is not None and self._is_close(quick, x, prediction[None])
            values = shapley.values(quick if quick and is_quick else mixer, x, prediction)
            found[row] = values if chosen is None else values[:, [chosen[row]]]

        with blas_on_one_thread():  # so that a row is rounded the same way in any batch
            shapley, quick = self._shapley, self._quick_mixer
            if len(X):
                threads = min(available_cores(), MOST_VALUES // max(self._n_values, 1))
                sweep(explain, range(len(X)), lambda _total, _part: None, threads)
        return found

    @cached_property
    def _plan(self) -> Plan:
        reference, model = self.reference, self.reference.model
        most = MOST_PAIRS_OF_A_SUM if model.decision_function.is_a_sum else MOST_PAIRS
        affordable = USUAL_ROW_WORK // reference.mixture_work
        return Plan.of(reference.n_rows, len(model.encoder.columns), affordable, most)

    @property
    def _n_values(self) -> int:
        return self._plan.n_mixtures * self.reference.n_outputs

    @cached_property
    @blas_on_one_thread()
    def _mixer(self) -> Mixer:
        return self.reference.mixer(self._plan.n_background)

    @cached_property
    @blas_on_one_thread()
    def _shapley(self) -> Shapley:
        reference, mixer, orders = self.reference, self._mixer, None
        if (n_pairs := self._plan.n_pairs) and not reference.is_linear:
            importance, seed = reference.importance, reference.model.record.params.get("seed", 0)
            _, distances = products_and_distances(mixer.background, importance[mixer.column_of])
            orders = balanced_orders(np.tile(distances, (n_pairs, n_pairs)), importance, seed)
        return Shapley(reference.predict(mixer.background), mixer.weights, mixer.n_columns, orders)

    @cached_property
    def _quick_mixer(self) -> FeatureMixer | None:
        """For estimates only, and only if the model's coefficients do not cancel too finely."""
        predict = self.reference.in_single_precision() if self._plan.n_pairs else None
        if predict is None or not isinstance(self._mixer, FeatureMixer):
            return None
        quick, some = replace(self._mixer, predict=predict), slice(256)
        is_close = self._is_close(quick, quick.background[some], self._shapley.starts[some])
        return quick if is_close else None

    def _is_close(self, quick: FeatureMixer, X: Features, predictions: Array) -> bool:
        errors = np.sqrt(np.square(quick.predict(X) - predictions).mean(axis=0))
        return bool((errors <= self._allowed_error).all())

    @cached_property
    def _allowed_error(self) -> Array:
        allowed: Array = ROUNDING_ALLOWED * self._shapley.starts.std(axis=0)
        return allowed
