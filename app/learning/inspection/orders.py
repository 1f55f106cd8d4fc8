"""Orders of the columns for walks from some rows, such that the errors of like rows cancel."""

import numpy as np

from app.learning.arrays import Array

BALANCED_COLUMNS, CANDIDATES, NEIGHBOURS, ROUNDS = 10, 32, 32, 16
REACH = 1 / 6  # of the typical distance: how far off a row's order still counts


def balanced_orders(distances: Array, importance: Array, seed: int) -> Array:
    """An order for each row, given the distances between rows and the columns' importance.

    Each takes, of a few random orders, the least like those of its neighbours, by the square of
    Kendall's tau among the most important columns. No order is favoured, so nothing is biased.
    """
    random, n = np.random.default_rng(seed), len(distances)
    times = random.random((n, len(importance)))
    chief = np.argsort(-importance, kind="stable")[:BALANCED_COLUMNS]
    first, second = np.triu_indices(len(chief), 1)
    signs = np.zeros((n, len(first)), np.float32)
    reach = REACH * distances.mean() or 1.0
    turn = random.permutation(n)
    for some in np.array_split(np.arange(n), min(ROUNDS, n)):
        rows, done = turn[some], turn[: some[0]]
        tried = random.random((len(rows), CANDIDATES, len(chief)))
        theirs = np.sign(tried[..., first] - tried[..., second]).astype(np.float32)
        near = done[distances[np.ix_(rows, done)].argsort(axis=1)[:, :NEIGHBOURS]]
        likeness = np.square(theirs @ signs[near].swapaxes(1, 2))
        nearness = np.exp(-distances[rows[:, None], near] / reach)
        best = np.arange(len(rows)), np.vecdot(likeness, nearness[:, None]).argmin(axis=1)
        times[rows[:, None], chief], signs[rows] = tried[best], theirs[best]
    return times.argsort(axis=1)
