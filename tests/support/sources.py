"""Fits of the files that `tests/training/conftest.py` writes."""

from tests.support.fitting import post

NYSTROM = {"kernel": "rbf", "gamma": 0.3, "solver": "nystrom", "n_centers": 150}


def fit_source(client, source="*.parquet", **options):
    reply = post(client, "/fit", source=source, target="y", **options)
    assert reply.status_code == 201, reply.text
    return reply.json()


def some_rows(table):
    return table[1:200:17].to_dict("list")
