"""What can go wrong, as the user is told it: errors stop a request, notices ride along."""

from dataclasses import dataclass


class RidgedError(Exception):
    """A failure whose message names the cause, the place and the remedy."""

    status = 500


class Unparsable(RidgedError):
    status = 400


class NotFound(RidgedError):
    status = 404


class Conflict(RidgedError):
    status = 409


class TooLarge(RidgedError):
    status = 413


class Unsupported(RidgedError):
    status = 415


class Invalid(RidgedError):
    status = 422


class Unavailable(RidgedError):
    status = 503


@dataclass(frozen=True)
class Notice:
    """Something the service dropped, filled in, merged or approximated."""

    code: str
    message: str
