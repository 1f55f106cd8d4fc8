"""The kernels that a request can name: those in this package that are `listed`."""

from importlib import import_module
from pkgutil import iter_modules

from app.learning import kernels
from app.learning.kernels.base import LISTED

for module in iter_modules(kernels.__path__):
    import_module(f"{kernels.__name__}.{module.name}")

KERNELS = dict(sorted(LISTED.items()))
