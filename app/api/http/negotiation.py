"""Chooses a reply's media type from `Accept`, as RFC 9110 says."""

from functools import lru_cache


@lru_cache(maxsize=64)
def negotiate(accept: bytes, offers: tuple[str, ...]) -> str:
    """The best liked of `offers`, or the first if none is liked.

    Among equals, one that is named beats one that a wildcard covers, and then the earlier wins.
    """
    qualities = dict(map(_choice, accept.decode("latin-1").lower().split(",")))

    def liking(offer: str) -> tuple[float, int, int]:
        for vagueness, pattern in enumerate((offer, f"{offer.partition('/')[0]}/*", "*/*")):
            if pattern in qualities:
                return qualities[pattern], -vagueness, -list(qualities).index(pattern)
        return 0, 0, 0

    return max((offer for offer in offers if liking(offer)[0] > 0), key=liking, default=offers[0])


def _choice(text: str) -> tuple[str, float]:
    pattern, *parameters = (part.strip() for part in text.split(";"))
    try:
        return pattern, next((float(each[2:]) for each in parameters if each.startswith("q=")), 1)
    except ValueError:
        return pattern, 0
