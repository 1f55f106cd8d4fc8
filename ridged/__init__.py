"""The Python client of a running ridged service. It loads none of the service's own code."""

from ridged.client import Client
from ridged.errors import Cancelled, ServiceError, ServiceWarning, Unreachable, Worse

__all__ = ["Cancelled", "Client", "ServiceError", "ServiceWarning", "Unreachable", "Worse"]
