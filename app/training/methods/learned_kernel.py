"""Kernel ridge on a learned input map."""

from dataclasses import replace
from typing import Any

from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Shape
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.map_families import mapped_width
from app.learning.tuning.tune import BLEND, WEIGHTS, TunedMap, tune_map
from app.training.data.training_data import TrainingData
from app.training.methods.kernel import KernelMethod
from app.training.methods.kernel_solvers import Traits
from app.training.methods.targets import power_shift

N_VARIANTS = 3


class LearnedKernel(KernelMethod):
    """The map is the same whatever alpha or transform is asked for, so that `params` repeat it."""

    def __init__(self, data: TrainingData, memory: int) -> None:
        options = data.options
        self.kernels: list[Any] = options.unit_kernels if options.kernel or options.nu else []
        is_forecast, t = data.timeline is not None, data.rows.preview.Y.shape[1]
        power = self.kernels[0].power if self.kernels else BLEND.power
        outputs = t * (N_VARIANTS if data.never_negative.all() else 1)
        # Other groups may want a smoother function than near neighbours do, and so may later
        # rows if their time is not known.
        is_like_new_rows = not options.groups and (is_forecast or not options.order_by)
        trusts_hint = is_like_new_rows and options.is_least_squares
        traits = Traits(is_hinted=True, trusts_hint=trusts_hint, is_learned=True)
        # Where memory is short, one term is far better than no kernel.
        for n_terms in [1] if self.kernels or is_forecast else [len(WEIGHTS), 1]:
            width = is_forecast + mapped_width(data.encoder.n_features, power, n_terms)
            self.has_one_term = n_terms == 1
            super().__init__(data, Shape(len(data.rows), width, outputs), memory, traits)
            if self.memory <= memory:
                break

    def candidates(self, data: TrainingData) -> list[Candidate]:
        shift = power_shift(data) if data.encoder.n_features else None  # else the mean is best
        evidence = replace(self.evidence(data, data.encoder), shift=shift)
        tuned = self.tuned(data, evidence)
        params = dict[str, Any](input_map="learned")
        if self.kernels:
            kernel = self.kernels[tuned.choice]
            own = {name: getattr(kernel, name) for name in kernel.options() if name != "gamma"}
            params |= {"kernel": kernel.name, **own}
        # The likelihood evens out the noise, but squared error often wants a milder transform.
        powers = [] if tuned.power is None else [tuned.power, round((1 + tuned.power) / 2, 2)]
        distinct = list(dict.fromkeys(powers))
        return [self.candidate(data, tuned.map, tuned.kernel, params, tuned.alpha, distinct)]

    def tuned(self, data: TrainingData, evidence: Evidence) -> TunedMap:
        return tune_map(evidence, self.kernels or ([BLEND] if self.has_one_term else []))
