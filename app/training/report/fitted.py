"""The chosen candidate, solved on all the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import WHOLE, Rows
from app.learning.functions.base import DecisionFunction
from app.learning.inspection.background import Sampler
from app.learning.metrics import Scorer
from app.learning.selection.candidate import Candidate
from app.learning.selection.search import SearchResult, kept_rows
from app.learning.solvers.base import RowScores, Solution, Solver
from app.tables.encoding.encoder import Encoder
from app.training.data.training_data import TrainingData, as_option

# Options that a candidate resolves, or that do not describe the model.
NOT_COPIED = {"name", "tags", "source", "kernel", "gamma", "degree", "coef0", "nu"}


@dataclass(frozen=True)
class Fitted:
    data: TrainingData
    candidate: Candidate
    variant: int
    solver: Solver[Any]
    alphas: Array  # (1, t)
    solution: Solution  # of that variant alone
    scorer: Scorer
    search: SearchResult | None

    @classmethod
    def best(cls, data: TrainingData, search: SearchResult) -> Self:
        entry, trial = search.best, search.best.trial
        solution = trial.solver.solve(trial.best_alphas).outputs(entry.outputs)
        alphas = trial.best_alphas[:, entry.outputs]
        scorer, link, rows = entry.scorer, trial.candidate.variants[entry.variant].link, search.rows
        if link.needs_calibration and len(trial.alphas) > 1:
            scores = trial.final_scores(rows)[:, entry.outputs]
            scorer = replace(scorer, link=trial.calibrated(entry.variant, rows, scores))
        chosen = trial.candidate, entry.variant, trial.solver
        return cls(data, *chosen, alphas, solution, scorer, search)

    @classmethod
    def only(cls, data: TrainingData, candidate: Candidate, alphas: Array | None) -> Self:
        """Without validation, the link has only the training rows to be calibrated on."""
        candidate = replace(candidate, variants=candidate.variants[:1])
        solver, link = candidate.solver(data.rows), candidate.variants[0].link
        alphas = np.ones((1, 1)) if alphas is None else alphas[:1]
        solution, problem = solver.solve(alphas), candidate.problem
        if link.needs_calibration:
            rows = data.rows.sample(kept_rows(data.encoder.n_dense, problem.n_targets, False))
            scores = DecisionFunction(problem.input_map, solution.function)(rows.X)
            link = link.calibrated(scores, rows.Y, rows.w)
        alphas = np.broadcast_to(alphas, (1, problem.n_targets))
        return cls(data, candidate, 0, solver, alphas, solution, Scorer(problem.loss, link), None)

    @cached_property
    def decision_function(self) -> DecisionFunction:
        return DecisionFunction(self.candidate.problem.input_map, self.solution.function)

    @cached_property
    def encoder(self) -> Encoder:
        """Less the text columns, if the candidate did without them."""
        data = self.data
        return data.encoder.without(data.names_of("text")) if self.leaves_text_out else data.encoder

    @property
    def leaves_text_out(self) -> bool:
        return "ignore" in self.candidate.params

    @property
    def is_approximate(self) -> bool:
        return self.solver.is_approximate

    @property
    def scores(self) -> RowScores:
        """Of any rows."""
        return RowScores.by_function(self.candidate.problem, self.solution.function)

    @cached_property
    def sample(self) -> Rows:
        """Rows to look at the model on."""
        return self.search.rows if self.search else self.data.rows.preview

    @cached_property
    def sampler(self) -> Sampler:
        """Of the training rows."""
        data, weight = self.data, self.data.overview.weight
        if data.test is not None:
            weight = float(data.rows.sweep(lambda block: block.w.sum(), WHOLE))
        return Sampler.of(data.rows, weight, data.options.seed)

    def params(self) -> dict[str, Any]:
        """Every option that applies, such that posting them back gives this model."""
        targets, options, names = self.data.targets, self.data.options, self.data.targets.names
        alpha: Any = as_option(self.alphas, names)
        if len(names) > 1 and (options.tunes_alpha or isinstance(options.alpha, dict)):
            alpha = dict(zip(names, self.alphas[0].tolist(), strict=True))
        params = {
            "method": self.candidate.params["method"],
            "alpha": alpha,
            "fit_intercept": options.fit_intercept,
            **self.candidate.params,
            **self.candidate.variants[self.variant].params,
            **(self.solution.params or {}),
            "task": "classification" if targets.classes else "regression",
        }
        if self.search and (cv := self.search.cv).option is not None:
            params["cv"] = cv.option
        left_out = {*NOT_COPIED, *params, *["gap"][: options.order_by is None]}
        return params | options.model_dump(exclude=left_out, exclude_none=True)
