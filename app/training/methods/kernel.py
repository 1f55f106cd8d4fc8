"""What the ways of kernel ridge share: their solvers, their candidates and their tuning rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.learning.input_maps.base import InputMap
from app.learning.kernels.base import Kernel
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Shape
from app.learning.solvers.kernel.problem import KernelProblem
from app.learning.solvers.kernel.spectral import KernelSpectral
from app.learning.tuning.evidence import Evidence, rows_wanted, tuning_bytes
from app.tables.encoding.encoder import Encoder
from app.training import policy
from app.training.data.training_data import TrainingData
from app.training.methods.base import Method, SolverChoice
from app.training.methods.kernel_solvers import Traits, choose_kernel_solver
from app.training.methods.targets import loss_of, variants_of


class KernelMethod(Method):
    name = "kernel_ridge"

    def __init__(self, data: TrainingData, shape: Shape, memory: int, traits: Traits) -> None:
        self.traits = traits
        self.tuning_bytes = traits.is_hinted * tuning_bytes(
            shape.n_rows, data.encoder.n_dense, data.encoder.n_features, shape.n_targets
        )
        super().__init__(data, shape, memory)

    @property
    def memory(self) -> int:
        return max(super().memory, self.tuning_bytes)

    def choose_solver(self, data: TrainingData, memory: int) -> SolverChoice:
        return choose_kernel_solver(data, self.shape, self.settings, memory, self.traits)

    def candidate(
        self,
        data: TrainingData,
        input_map: InputMap,
        kernel: Kernel,
        params: dict[str, Any],
        alpha_hint: float | None = None,
        powers: Sequence[float] = (),
    ) -> Candidate:
        loss, solver = loss_of(data), self.solver
        return Candidate(
            self.params(data) | params,
            KernelProblem(data.rows, input_map, loss, data.options.fit_intercept, kernel),
            variants_of(data, loss, powers),
            solver.type,
            KernelSpectral,
            solver.settings,
            solver.curve_rows,
            alpha_hint,
            self.traits.trusts_hint,
        )

    def evidence(self, data: TrainingData, encoder: Encoder) -> Evidence:
        """For the features of `encoder`, which come first among those of the rows."""
        centres = self.solver.params.get("n_centers", len(data.rows))
        size = min(rows_wanted(encoder.n_dense), policy.ROWS_RESOLVED_PER_CENTRE * centres)
        rows, column_of = data.rows.sample(size), encoder.feature_columns
        is_text = np.array([kind == "text" for _, kind in encoder.columns], bool)
        return Evidence(
            rows.X.first(encoder.n_features),
            rows.Y,
            rows.w,
            column_of,
            encoder.scalable,
            is_text[column_of],
            groups=rows.split_key if data.options.groups else None,
            has_labels=bool(data.targets.classes),
            seed=data.options.seed,
        )
