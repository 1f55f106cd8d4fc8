"""Tables to explain, and the definitions of Shapley values and partial dependence, by /predict."""

import math
from itertools import product

import numpy as np
import pandas as pd

from tests.support.fitting import answer, fit

WORDS = {"superb": 2.0, "dreadful": -2.0, "quite": 0, "room": 0, "stay": 0, "view": 0}


def mixed_table(n, seed=0):
    """A column of every type, with empty cells; and a positive target in which they interact."""
    random = np.random.default_rng(seed)
    size, days = random.uniform(0, 3, n).round(3), random.integers(0, 900, n)
    shop, member = random.choice(["east", "north", "west"], n), random.random(n) < 0.4
    words = random.choice(list(WORDS), (n, 3))
    y = np.sin(size) * (1 + member) + (shop == "west") * size + np.sin(days * 2 * np.pi / 7)
    y += np.vectorize(WORDS.get, [float])(words).sum(axis=1) / 2 + random.normal(0, 0.1, n)
    table = {
        "size": np.where(random.random(n) < 0.1, np.nan, size),
        "day": (np.datetime64("2022-01-01") + days.astype("m8[D]")).astype(str),
        "shop": shop,
        "member": member,
        "review": [" ".join(row) for row in words],
    }
    return pd.DataFrame(table), np.exp(y / 3)


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def fit_table(client, table, y, **options):
    types = {"types": {"review": "text"}} if "review" in table else {}
    return fit(client, cells(table), y, **types, **options)


def outputs(client, record, table):
    """(rows, targets or classes)"""
    reply = answer(client, record, cells(table))
    return np.reshape(reply.get("probabilities", reply["predictions"]), (len(table), -1))


def brute_force(client, record, row, background, weights=None):
    """The base, and (columns, outputs) of Shapley values, from the worth of every set."""
    names = list(background)
    sets = list(product([False, True], repeat=len(names)))
    mixtures = [
        background.assign(**{n: row[n] for n, is_in in zip(names, own, strict=True) if is_in})
        for own in sets
    ]
    found = outputs(client, record, pd.concat(mixtures)).reshape(len(sets), len(background), -1)
    worth = dict(zip(sets, np.average(found, 1, weights), strict=True))
    values = np.zeros((len(names), found.shape[-1]))
    for own, column in product(sets, range(len(names))):
        if not own[column]:
            gain = worth[(*own[:column], True, *own[column + 1 :])] - worth[own]
            values[column] += gain / len(names) / math.comb(len(names) - 1, sum(own))
    return worth[sets[0]], values


def explained(client, record, table, **options):
    """The reply, and its contributions as an array. They are checked to add up."""
    reply = answer(client, record, cells(table), explain=True, **options)
    return reply, checked_contributions(reply)


def checked_contributions(reply):
    values = np.array([list(row.values()) for row in reply["contributions"]])
    totals = reply["predictions"]
    if "classes" in reply:
        pairs = zip(reply["probabilities"], totals, strict=True)
        totals = [row[reply["classes"].index(label)] for row, label in pairs]
    np.testing.assert_allclose(values.sum(axis=1) + reply["base"], totals, rtol=1e-11, atol=1e-11)
    return values
