"""What the client raises and warns of."""

from typing import Any


class ServiceError(Exception):
    """The service refused a request or failed it. `status` is the HTTP status."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return self.detail


class Unreachable(ServiceError):
    """No ridged service answered. The status is 503."""


class Cancelled(ServiceError):
    """The job was cancelled. The status is 409."""


class Worse(ServiceError):
    """A version was not promoted, since it did worse than the alias's. The status is 409."""

    def __init__(self, detail: str, comparison: dict[str, Any]) -> None:
        super().__init__(detail, 409)
        self.args = detail, comparison  # for pickling
        self.comparison = comparison


class ServiceWarning(UserWarning):
    """A warning of the service that a frame of predictions has no place for."""
