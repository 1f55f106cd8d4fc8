"""The kernels that a request can name."""

from app.learning.kernels.base import Kernel
from app.learning.kernels.matern import Matern
from app.learning.kernels.nonstationary import Chi2, Linear, Polynomial, Precomputed
from app.learning.kernels.stationary import Laplacian, Rbf

KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel
    for kernel in (Linear, Polynomial, Rbf, Laplacian, Matern, Chi2, Precomputed)
}
