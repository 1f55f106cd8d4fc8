"""The solvers of each method. A new one is a `Solver` and an entry here."""

from typing import Any

from app.learning.solvers.base import Solver
from app.learning.solvers.kernel.exact import KernelCG, KernelCholesky
from app.learning.solvers.kernel.inverse import KernelInverse
from app.learning.solvers.kernel.local import Local
from app.learning.solvers.kernel.nystrom import Nystrom
from app.learning.solvers.kernel.spectral import KernelSpectral
from app.learning.solvers.linear.absolute import LeastAbsolute
from app.learning.solvers.linear.cg import RidgeCG
from app.learning.solvers.linear.descent import GradientDescent, StochasticDescent
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.linear.wide import WideRidge

SOLVERS: dict[str, list[type[Solver[Any]]]] = {
    "ridge": [DirectRidge, WideRidge, LeastAbsolute, RidgeCG, GradientDescent, StochasticDescent],
    "kernel_ridge": [KernelSpectral, KernelInverse, KernelCholesky, KernelCG, Nystrom, Local],
}
