"""One method's best recipe and alpha, before it is solved on all the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.selection.search import Recipe, Selection
from app.learning.selection.splits import Scheme
from app.learning.solvers.base import Solution, Solver
from app.learning.solvers.linear.descent import GradientDescent
from app.training.data.training_data import Prepared
from app.training.methods.plan import Plan

# Options that a method resolves, or that do not describe the model.
_NOT_COPIED = {"name", "source", "kernel", "gamma", "degree", "coef0", "nu"}


@dataclass(frozen=True)
class Outcome:
    prepared: Prepared
    plan: Plan
    recipe: Recipe
    solver: Solver
    alphas: Array  # (1, t) or (1, 1)
    scheme: Scheme | None = None
    selection: Selection | None = None

    @property
    def validated_risk(self) -> float:
        """On the fitted scale, where it is steadier than after `exp`."""
        if self.selection is None:
            return np.inf
        errors = self.selection.errors
        return float(errors.fit_loss.sum() / errors.weight.sum())

    @property
    def is_approximate(self) -> bool:
        return bool(self.recipe.params.get("n_centers", np.inf) < len(self.prepared.rows))

    def params(self, solution: Solution) -> dict[str, Any]:
        """Every option that applies, such that posting them back gives this model."""
        targets, options = self.prepared.targets, self.prepared.options
        alphas = np.resize(self.alphas, len(targets.names)).tolist()
        by_target = len(alphas) > 1 and (options.tunes_alpha or isinstance(options.alpha, dict))
        params = {
            "method": self.plan.method,
            "alpha": dict(zip(targets.names, alphas, strict=True)) if by_target else alphas[0],
            "fit_intercept": options.fit_intercept,
            "standardize": self.prepared.standardize,
            **self.recipe.params,
            "task": "classification" if targets.classes else "regression",
        }
        if self.scheme and self.scheme.method in ("loo", "kfold", "group_kfold"):
            params["cv"] = "loo" if self.scheme.method == "loo" else len(self.scheme.splits)
        if isinstance(self.solver, GradientDescent):
            params |= {
                "step_size": solution.step_size,
                "early_stopping": bool(options.early_stopping),
            }
            params |= dict(zip(("tol", "max_iter"), self.solver.default_stopping, strict=True))
            params |= options.model_dump(include={"tol", "max_iter"}, exclude_none=True)
        return params | options.model_dump(exclude={*_NOT_COPIED, *params}, exclude_none=True)
