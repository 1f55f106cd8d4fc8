"""What can go wrong, as the user is told it: errors stop a request, notices ride along."""

import errno
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

# A character takes at most six bytes of JSON, so a problem stays under 4 KB.
MAX_DETAIL = 640


class RidgedError(Exception):
    """A failure whose message names the cause, the place and the remedy."""

    status = 500

    def problem(self) -> dict[str, Any]:
        """The failure as RFC 9457 problem details."""
        detail = str(self).encode(errors="replace").decode()
        if len(detail) > MAX_DETAIL:  # The cause comes first and the remedy last: keep both.
            detail = f"{detail[: MAX_DETAIL // 2]} … {detail[-MAX_DETAIL // 2 :]}"
        title = HTTPStatus(self.status).phrase
        return {"type": "about:blank", "title": title, "status": self.status, "detail": detail}

    @staticmethod
    def with_status(status: int, detail: str) -> RidgedError:
        error = RidgedError(detail)
        error.status = status
        return error


class Unparsable(RidgedError):
    status = 400


class Unauthorized(RidgedError):
    status = 401


class Forbidden(RidgedError):
    status = 403


class NotFound(RidgedError):
    status = 404


class WrongMethod(RidgedError):
    status = 405


class TimedOut(RidgedError):
    status = 408


class Conflict(RidgedError):
    status = 409


class TooLarge(RidgedError):
    status = 413


class Unsupported(RidgedError):
    status = 415


class Invalid(RidgedError):
    status = 422


class HeadersTooLarge(RidgedError):
    status = 431


class Damaged(RidgedError):
    """Something in the registry is not as it was written."""


class Unexpected(RidgedError):
    """A bug: its traceback belongs in the log."""


class Unavailable(RidgedError):
    status = 503


class DiskFull(RidgedError):
    status = 507


def explain(error: BaseException) -> RidgedError:
    """What the user is told about any exception."""
    match error:
        case RidgedError():
            return error
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return DiskFull(
                "The server's disk is full, so nothing was stored. Delete old versions, or free "
                "space in the registry and the temporary folder, and send the request again."
            )
        case OSError(errno=errno.EROFS | errno.EACCES):
            return Forbidden(
                "The server's user lacks access to a file that this request needs. Check that "
                "the registry is writable and that the files under RIDGED_DATA_DIR are readable."
            )
        case MemoryError():
            return TooLarge(
                "The server ran out of memory. Send fewer rows or columns, or set RIDGED_MEMORY "
                "to what the machine can really give."
            )
    return Unexpected("The service failed unexpectedly. Its log has the cause, by request id.")


@dataclass(frozen=True)
class Notice:
    """Something the service dropped, filled in, merged or approximated."""

    code: str
    message: str
