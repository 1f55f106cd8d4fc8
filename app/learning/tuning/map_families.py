"""The input maps that a search can tune: each takes parameters to rows of z, and gradients back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from app.learning.arrays import Array
from app.learning.input_maps.learned import LearnedMap
from app.learning.tuning.contrasts import MOST_CONTRASTS, MOST_ROWS, contrasts
from app.learning.tuning.evidence import (
    FINE_BITS,
    Evidence,
    codes,
    first_log_lengths,
    principal_axes,
    rounded,
    side_by_side,
)
from app.learning.tuning.variational import Prior, Values
from app.learning.tuning.warps import Warps

Pullback = Callable[[Array], Values]

# The usual prior deviations. All but the first and last are learned from there.
OVERALL = 1.2  # of the log of a factor on all lengths. Wider, it drops weak columns unseen
LENGTH = 0.7  # of a column's log inverse length: a factor of 2
LEVEL = 0.3  # of a level's, about its column's
BEND = 0.3  # of a warp's log slope, in each of a few slow waves along it
STEP = 0.3  # of its log slope on one segment; learned by column, as only some have thresholds
MIX = 0.15  # of the mix, against 1 on a column's own axis; learned by direction, to find the rank
RANKED = 2.0  # of the log odds between a warp's two starts

FINER = 1.0  # each further term starts with lengths shorter by this log, and so finds other detail
BENDS = 3  # finer detail is left to the steps
MIX_RANK = 12  # more directions than a block of rows can tell apart
TEXT_COMPONENTS = 16  # a text's broad topics; its single words are for ridge
MAX_WIDTH = 128  # of z: this bounds a model's size and a prediction's cost
LARGEST_LOG = 6.0  # of a rise or a scale: rows are unrelated long before, and float32 stays finite
NEGLIGIBLE = 1e-3  # of the noise: so much of z's variance is dropped, to keep it narrow


class MapFamily(Protocol):
    """z as a function of named groups of parameters, on the rows of some evidence."""

    @property
    def priors(self) -> Mapping[str, Prior]: ...

    def __call__(self, values: Values, rows: Array | slice) -> tuple[Array, Pullback]:
        """The rows' z, and the map from a gradient in it to the gradient in each group."""


class ScaleFamily:
    """zⱼ = γ^(1/power)·xⱼ, with one γ for all the features of a column."""

    def __init__(self, evidence: Evidence, gamma: Array, power: int) -> None:
        """`gamma` is by column and in the units of X, and NaN where it is to be tuned."""
        numbers = _varying_numbers(evidence)
        features, self._indicators = evidence.indicators()
        self._gamma, self._power = gamma, power
        self._column_of = evidence.column_of[np.append(numbers, features)]
        self._codes = codes(evidence.column_of[features], power, _random(evidence))
        centred = evidence.X.dense[:, numbers] - evidence.X.dense[:, numbers].mean(axis=0)
        self._spread = np.ones(len(gamma))
        self._spread[evidence.column_of[numbers]] = centred.std(axis=0)
        self._numbers = rounded(centred / centred.std(axis=0), FINE_BITS).astype(np.float32)
        self._varies = np.isin(np.arange(len(gamma)), self._column_of)
        self._given = gamma ** (1 / power) * self._spread
        self._usual = (4 * max(int(self._varies.sum()), 1)) ** (-1 / power)
        start = first_log_lengths(
            self._numbers, evidence.column_of[numbers], evidence.Y, len(gamma)
        )
        self.priors = {
            "overall": Prior(np.zeros(1), OVERALL, variational=False),
            "length": Prior(np.zeros(len(gamma)), LENGTH, start=start),
        }

    def __call__(self, values: Values, rows: Array | slice) -> tuple[Array, Pullback]:
        scale, d = self._scales(values)[self._column_of], self._numbers.shape[1]
        indicators, table = self._indicators[rows], scale[d:, None] * self._codes
        own = self._numbers[rows] * scale[:d]

        def pullback(G: Array) -> Values:
            by_number = np.einsum("ij,ij->j", own, G[:, :d])
            by_feature = np.append(by_number, np.vecdot(indicators.T @ G[:, d:], table))
            by_length = np.bincount(self._column_of, by_feature, len(self._gamma))
            by_length = by_length * np.isnan(self._gamma)
            return {"overall": by_length.sum(keepdims=True), "length": by_length}

        return np.hstack([own, indicators @ table]), pullback

    def gamma(self, values: Values) -> Array:
        """By column, in the units of X. It is 0 for a column that never varies."""
        tuned = (self._scales(values) / self._spread) ** self._power * self._varies
        return np.where(np.isnan(self._gamma), tuned, self._gamma)

    def _scales(self, values: Values) -> Array:
        tuned = self._usual * np.exp(values["overall"] + values["length"])
        scales: Array = np.where(np.isnan(self._gamma), tuned, self._given)
        return scales


class LearnedFamily:
    """For each term of the kernel, z = [lengths∘h, h·mix], with lengths and a mix of its own.

    h holds warped numbers and contrasts, indicators, and components of text.
    """

    def __init__(self, evidence: Evidence, power: int, n_terms: int = 1) -> None:
        self._evidence, self._power, random = evidence, power, _random(evidence)
        numbers, dense = _varying_numbers(evidence), evidence.X.dense
        pairs, ratios = contrasts(dense[:MOST_ROWS, numbers])
        first, second = numbers[pairs.T]
        self._numbers = np.append(numbers, first)
        self._partners = np.append(numbers, second), np.append(0.0 * numbers, ratios)
        differences = dense[:, first] - ratios * dense[:, second]
        self._warps = Warps.of(np.hstack([dense[:, numbers], differences]))
        self._features, indicators = evidence.indicators()
        self._text, text_columns, components = _text_components(evidence, random)
        self._others = side_by_side(indicators, components)
        d, q = len(self._warps.knots), self._others.shape[1]
        # Each number has a length, and so have the other features of a column, together.
        kinds = np.concatenate([np.arange(-d, 0), evidence.column_of[self._features], text_columns])
        distinct, self._length_of = np.unique(kinds, return_inverse=True)
        self._codes = codes(self._length_of[d:], power, random)
        self._usual = max(len(distinct), 1) ** (-1 / power)
        self._bends = np.cos(np.pi * self._warps.middles[:, :, None] * np.arange(1, BENDS + 1))
        places = self._warps.segment[:2000] + self._warps.fraction[:2000]
        start = first_log_lengths(places, self._length_of[:d], evidence.Y, len(distinct))
        start -= start.sum() / max(len(start), 1)
        rank, terms = min(d + q, MIX_RANK), np.arange(n_terms)
        self.bounds = (d + self._codes.shape[1] + rank) * np.arange(n_terms + 1)  # of terms, in z
        mix, directions = np.zeros((d + q, n_terms, rank)), np.arange(n_terms * rank)
        nudge = 0.3 * MIX * random.standard_normal(mix.shape)  # at 0 the mix has no gradient
        lengths = np.zeros((len(distinct), n_terms))
        self.priors = {
            "overall": Prior(FINER * terms, OVERALL, variational=False),
            "length": Prior(lengths, LENGTH, pools=terms, start=start[:, None]),
            "level": Prior(np.zeros((q, n_terms)), LEVEL, pools=terms),
            "ranked": Prior(np.zeros((d, 1)), RANKED, variational=False),
            "bend": Prior(np.zeros((d, BENDS)), BEND),
            "step": Prior(np.zeros(self._warps.middles.shape), STEP, pools=np.arange(d)[:, None]),
            "mix": Prior(mix, MIX, pools=directions.reshape(n_terms, rank), start=nudge),
        }

    def __call__(self, values: Values, rows: Array | slice) -> tuple[Array, Pullback]:
        warps, d, width = self._warps, len(self._warps.knots), self._codes.shape[1]
        (rises, share), (scale, mix) = self._rises(values), self._weights(values)
        warped, others = warps(rises, rows), self._others[rows]
        table = np.concatenate([scale[d:, :, None] * self._codes[:, None], mix[d:]], axis=2)
        Z = np.concatenate([warped[:, None] * scale[:d].T, _times(others, table)], axis=2)
        Z[:, :, d + width :] += _times(warped, mix[:d])

        def pullback(G: Array) -> Values:
            G = G.reshape(Z.shape)
            own, mixed, by_table = G[..., :d], G[..., d + width :], _times(others.T, G[..., d:])
            by_level = np.vecdot(by_table[..., :width], table[..., :width])
            by_scale = np.vstack([np.einsum("itj,itj->jt", own, Z[..., :d]), by_level])
            by_mix = np.concatenate([_times(warped.T, mixed), by_table[..., width:]])
            by_warped = np.einsum("itj,jt->ij", own, scale[:d]) + _flat(mixed) @ _flat(mix[:d]).T
            by_rise = rises * warps.pullback(by_warped, rows)
            by_share = np.vecdot(by_rise, warps.log_ranked - warps.log_linear)[:, None]
            by_length = np.zeros(values["length"].shape)
            np.add.at(by_length, self._length_of, by_scale)
            return {
                "overall": by_scale.sum(axis=0),
                "length": by_length,
                "level": by_level,
                "ranked": by_share * share * (1 - share),
                "bend": np.einsum("jk,jkb->jb", by_rise, self._bends),
                "step": by_rise,
                "mix": by_mix * self._usual,
            }

        return _flat(Z), pullback

    def map(self, values: Values, noise: float) -> LearnedMap:
        return self.map_of_terms(values, noise, range(len(self.bounds) - 1))[0]

    def map_of_terms(
        self, values: Values, noise: float, terms: Sequence[int]
    ) -> tuple[LearnedMap, Array]:
        """With the scales and the mix in one matrix; and where each term lies in its z.

        `noise` is relative to the kernel. The less of it, the smaller the effects that count.
        """
        X, d = self._evidence.X, len(self._warps.knots)
        rises, (scale, mix) = self._rises(values)[0], self._weights(values)
        Z, parts = self(values, slice(10_000))[0].astype(np.float64), []
        for t in terms:
            part = Z[:, self.bounds[t] : self.bounds[t + 1]]
            axes = self._axes(part, MAX_WIDTH // len(terms), NEGLIGIBLE * min(noise, 0.1))
            own, coded, mixed = np.vsplit(axes, [d, d + self._codes.shape[1]])
            rows = np.vstack([own, self._codes @ coded])
            parts.append(rows * scale[:, t, None] + mix[:, t] @ mixed)
        rows = np.hstack(parts)
        by_number, by_indicator, by_component = np.vsplit(rows, [d, d + len(self._features)])
        linear = np.zeros((X.width, rows.shape[1]))
        linear[self._features] = by_indicator
        linear[self._evidence.is_text] = self._text @ by_component
        uncentred = LearnedMap(
            self._numbers,
            *self._warps.ramps(rises),
            by_number,
            linear,
            np.zeros(rows.shape[1]),
            *(self._partners if self._partners[1].any() else (None, None)),
        )
        centred = replace(uncentred, origin=uncentred(X[:1000]).dense.mean(axis=0))
        return centred, np.cumsum([0, *(part.shape[1] for part in parts)])

    def _axes(self, Z: Array, most: int, negligible: float) -> Array:
        """Its principal axes, without those that are negligible."""
        if not Z.shape[1]:
            return np.zeros((0, 1))
        if self._power != 2:  # only Euclidean distances survive a rotation
            return np.eye(Z.shape[1])
        axes = principal_axes(Z, most, _random(self._evidence))
        remaining = np.cumsum((Z @ axes).var(axis=0)[::-1])
        least = negligible * min(remaining[-1], 1)
        return axes[:, : max(np.count_nonzero(remaining > least), 1)]

    def _rises(self, values: Values) -> tuple[Array, Array]:
        """Each warp's rises, and how far it starts from linear toward normal scores."""
        warps, share = self._warps, 1 / (1 + np.exp(-values["ranked"]))
        start = share * warps.log_ranked + (1 - share) * warps.log_linear
        bent = np.vecdot(self._bends, values["bend"][:, None])
        return np.exp(np.minimum(start + bent + values["step"], LARGEST_LOG)), share

    def _weights(self, values: Values) -> tuple[Array, Array]:
        """By entry of h and by term: its scale on its own axes, and its row of the mix."""
        log_scale = (values["overall"] + values["length"])[self._length_of]
        log_scale[len(self._warps.knots) :] += values["level"]
        mix = values["mix"] * self._usual
        scale = self._usual * np.exp(np.minimum(log_scale, LARGEST_LOG))
        return scale.astype(np.float32), mix.astype(np.float32)


def mapped_width(n_features: int, power: int, n_terms: int) -> int:
    """At least that of a learned map's z."""
    width = n_features + min(MOST_CONTRASTS, n_features // 2)
    return min(n_terms * width, MAX_WIDTH) if power == 2 else width + MIX_RANK


def _flat(A: Array) -> Array:
    return A.reshape(len(A), A.shape[1] * A.shape[2])


def _times(A: Any, B: Array) -> Array:
    """A·B, for a matrix that may be sparse and an array of three axes."""
    product: Array = A @ _flat(B)
    return product.reshape(A.shape[0], *B.shape[1:])


def _random(evidence: Evidence) -> np.random.Generator:
    return np.random.default_rng(evidence.seed)


def _varying_numbers(evidence: Evidence) -> Array:
    """A spread within the rounding of the values themselves is none."""
    low, high = evidence.X.dense.min(axis=0), evidence.X.dense.max(axis=0)
    return np.flatnonzero(evidence.is_number & (high - low > 1e-15 * np.abs(high)))


def _text_components(evidence: Evidence, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Latent semantic analysis of all text: its axes, the column they count as, and the scores."""
    features = np.flatnonzero(evidence.is_text)
    if not len(features):
        return np.empty((0, 0)), features, np.empty((len(evidence.X), 0), np.float32)
    ngrams = evidence.X.sparse[:, features - evidence.X.dense.shape[1]]
    axes = principal_axes(ngrams[:10_000], TEXT_COMPONENTS, random)
    axes /= np.sqrt((ngrams @ axes).var(axis=0).sum()) + 1e-9
    column = np.full(axes.shape[1], evidence.column_of[features[0]])
    return axes, column, rounded(ngrams @ axes).astype(np.float32)
