"""Kernel ridge on a learned input map."""

from dataclasses import replace
from typing import Any

from app.learning.kernels.table import KERNELS
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Shape
from app.learning.tuning.map_families import mapped_width
from app.learning.tuning.tune import BLEND, tune_map
from app.training.data.training_data import TrainingData
from app.training.methods.kernel import KernelMethod
from app.training.methods.targets import power_shift

N_VARIANTS = 3


class LearnedKernel(KernelMethod):
    """The map is the same whatever alpha or transform is asked for, so that `params` repeat it."""

    is_hinted = True

    def __init__(self, data: TrainingData, memory: int) -> None:
        options = data.options
        self.kernels: list[Any] = options.unit_kernels if options.kernel or options.nu else [BLEND]
        width = mapped_width(data.encoder.n_features, self.kernels[0].power)
        outputs = data.rows.preview.Y.shape[1] * (N_VARIANTS if data.never_negative.all() else 1)
        super().__init__(data, Shape(len(data.rows), width, outputs), memory)

    def candidates(self, data: TrainingData) -> list[Candidate]:
        shift = power_shift(data) if data.encoder.n_features else None  # else the mean is best
        evidence = replace(self.evidence(data, data.encoder), shift=shift)
        tuned = tune_map(evidence, self.kernels)
        kernel, params = tuned.kernel, dict[str, Any](input_map="learned")
        if kernel.name in KERNELS:
            own = {name: getattr(kernel, name) for name in kernel.options() if name != "gamma"}
            params |= {"kernel": kernel.name, **own}
        # The likelihood evens out the noise, but squared error often wants a milder transform.
        powers = [] if tuned.power is None else [tuned.power, round((1 + tuned.power) / 2, 2)]
        distinct = list(dict.fromkeys(powers))
        return [self.candidate(data, tuned.map, kernel, params, tuned.alpha, distinct)]
