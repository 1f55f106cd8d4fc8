"""A learned kernel along a timeline."""

from dataclasses import replace

from app.learning.selection.candidate import Candidate
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.forecast import tune_forecast
from app.learning.tuning.tune import BLEND, TunedMap
from app.training.data.training_data import TrainingData
from app.training.methods.learned_kernel import LearnedKernel


class Forecast(LearnedKernel):
    """A few steps through time are too noisy to choose by, so the likelihood's choices stand."""

    def tuned(self, data: TrainingData, evidence: Evidence) -> TunedMap:
        assert data.timeline is not None
        return tune_forecast(evidence, self.kernels or [BLEND], data.timeline)

    def candidates(self, data: TrainingData) -> list[Candidate]:
        (candidate,) = super().candidates(data)
        powers = [variant for variant in candidate.variants if "target_power" in variant.params]
        return [replace(candidate, variants=(powers or candidate.variants)[:1], is_presumed=True)]
