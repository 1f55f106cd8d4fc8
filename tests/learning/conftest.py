import numpy as np
import pytest
from scipy.sparse import csr_array, hstack, random_array

from app.learning.data.features import Features
from app.learning.tuning.evidence import Evidence


@pytest.fixture
def mixed():
    """Three numbers, a boolean, categories of 3 and 30 levels, text; weights, groups, 2 targets."""
    random, n = np.random.default_rng(0), 80
    dense = np.c_[random.normal(size=(n, 2)), random.integers(4, size=n), random.random(n) < 0.5]
    levels = [csr_array(np.eye(count)[random.integers(count, size=n)]) for count in (3, 30)]
    sparse = hstack([*levels, random_array((n, 50), density=0.1, rng=random)], format="csr")
    column_of = np.repeat(np.arange(7), [1, 1, 1, 1, 3, 30, 50])
    Y = np.exp(np.sin(dense[:, :2]) + 0.3 * random.normal(size=(n, 2)))
    w, groups = random.uniform(0.5, 2, n), random.integers(20, size=n)
    return Evidence(
        Features(dense, sparse), Y, w, column_of, np.arange(4) < 3, column_of == 6, groups
    )
