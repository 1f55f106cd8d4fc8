"""A learned kernel along a timeline."""

from dataclasses import replace

from app.learning.selection.candidate import Candidate
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.forecast import WHOLE_ROWS, tune_forecast
from app.learning.tuning.tune import BLEND, TunedMap
from app.system.cores import available_cores
from app.training.data.training_data import TrainingData
from app.training.methods.learned_kernel import LearnedKernel

MOST_TERMS = 26  # of time, with their sums. A search holds each for a whole block of rows
TINY = 1e-8  # Box–Cox takes 1 from a power of the target, which below this loses its digits


class Forecast(LearnedKernel):
    """A few steps through time are too noisy to choose by, so the likelihood's choices stand."""

    @property
    def memory(self) -> int:
        block = min(self.shape.n_rows, WHOLE_ROWS)
        terms = available_cores() * 8 * MOST_TERMS * block**2
        return max(super().memory, self.tuning_bytes + terms)

    def tuned(self, data: TrainingData, evidence: Evidence) -> TunedMap:
        assert data.timeline is not None
        return tune_forecast(evidence, self.kernels or [BLEND], data.timeline)

    def candidates(self, data: TrainingData) -> list[Candidate]:
        (candidate,) = super().candidates(data)
        mean = float(abs(data.overview.target_mean).min())
        powers = [
            variant
            for variant in candidate.variants
            if "target_power" in variant.params and mean ** variant.params["target_power"] > TINY
        ]
        return [replace(candidate, variants=(powers or candidate.variants)[:1], is_presumed=True)]
