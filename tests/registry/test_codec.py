"""The tags and keys on disk. Add to them freely; to change or drop one takes a migration."""

from dataclasses import dataclass

import numpy as np
import orjson
import pytest

from app.registry.codec import Codec, layout
from app.registry.format import UnknownFormat
from app.registry.schema import CODEC, PARTS

STORED_PARTS = (
    "encoder targets input_map function link loss intervals statistics never_negative background "
    "fingerprint"
)
STORED_KEYS = {
    "Cycle": "cycle period step harmonics",
    "DateReader": "date_format time_of_day durations_from",
    "Encoder": "kinds parts matrix_width missing notices dense_order",
    "Notice": "code message",
    "NumberReader": "decimal unit duration sheet_shares substitutes",
    "Profile": "quantiles limits empty",
    "Targets": "names classes readers missing",
    "background": "dense sparse weights mean",
    "column.boolean": "column mean empty",
    "column.category": "column levels frequencies pads_numbers is_open",
    "column.date": "column reader mean cycles shared_dates in_utc offsets profile",
    "column.number": "columns means readers gappy profile default",
    "column.text": "column ngrams idf shortest longest empty",
    "function.kernel": "coefficients intercept kernel centres",
    "function.linear": "coefficients intercept origin",
    "function.local": "coefficients intercept kernel centres bounds tree",
    "gaps": "features starts ends deviations",
    "input_map.fourier": "columns origin unit degree",
    "input_map.identity": "",
    "input_map.learned": "numbers starts widths slopes warped linear origin partners ratios",
    "input_map.polynomial": "columns origin unit degree",
    "input_map.scale": "origin unit",
    "input_map.wavelet": "columns origin unit degree",
    "intervals": (
        "novelty usual_distance noise spread scores is_symmetric unknown_variance gaps gap_variance"
    ),
    "kernel.chi2": "gamma",
    "kernel.laplacian": "gamma",
    "kernel.linear": "",
    "kernel.matern": "gamma nu",
    "kernel.matern_blend": "gamma shares",
    "kernel.polynomial": "gamma degree coef0",
    "kernel.precomputed": "",
    "kernel.rbf": "gamma",
    "kernel.sum": "gamma terms weights bounds",
    "kernel.temporal": "gamma others shares rates slopes periods sharpness",
    "leaf_tree": "normals offsets children margins",
    "link.box_cox": "power shift floor offsets gain gives_mean",
    "link.calibrated_softmax": "weights bias knots bends",
    "link.exponential": "",
    "link.highest_score": "",
    "link.identity": "floor",
    "link.softmax": "",
    "loss.absolute": "",
    "loss.huber": "huber_delta",
    "loss.logistic": "",
    "loss.poisson": "",
    "loss.squared": "",
    "noise_model": "covariates low high beta",
    "novelty.horizon": "origins horizons deviations one_step feature",
    "novelty.mahalanobis": "mean whitener n_rows",
    "novelty.nearest_centre": "",
    "qr_factor": "weight origin x_offset y_mean R QY residual_ss min_pivot",
    "sufficient_statistics": "factor scale alphas",
}


@dataclass
class Renamed:
    values: object
    added_later: int = 7


EXAMPLE = Codec([layout("example", Renamed, "added_later", old_key="values")])


def test_the_tags_and_keys_are_as_they_were_stored():
    found = {tag: set(known.fields) for tag, known in CODEC.by_tag.items()}
    assert found == {tag: set(keys.split()) for tag, keys in STORED_KEYS.items()}
    assert set(PARTS) == set(STORED_PARTS.split())


def test_a_field_is_stored_under_its_key_whatever_its_name():
    stored = {"type": "example", "added_later": 1, "old_key": [2.5, None]}
    assert EXAMPLE.encode(Renamed([2.5, None], 1)) == stored
    assert EXAMPLE.decode(stored) == Renamed([2.5, None], 1)


def test_an_absent_key_takes_its_default():
    assert EXAMPLE.decode({"type": "example", "old_key": 1}) == Renamed(1, 7)


@pytest.mark.parametrize("stored", [{"type": "newer"}, {"type": "example", "newer": 1}])
def test_an_unknown_tag_or_key_is_a_newer_format(stored):
    with pytest.raises(UnknownFormat):
        EXAMPLE.decode(stored)


def test_a_users_names_are_never_taken_for_tags():
    names = {"type": "example", "items": [], 3: True}
    assert EXAMPLE.decode(orjson.loads(orjson.dumps(EXAMPLE.encode(names)))) == names


@pytest.mark.parametrize(
    "array",
    [np.float32([[0.1, 2]]), np.empty((0, 3)), np.array([True]), np.arange(3), np.array([1e-310])],
)
def test_a_short_array_survives_json(array):
    found = EXAMPLE.decode(orjson.loads(orjson.dumps(EXAMPLE.encode(array))))
    np.testing.assert_array_equal(found, array, strict=True)


@pytest.mark.parametrize("array", [np.array([1, -np.inf]), np.array([np.nan]), np.zeros(1001)])
def test_an_array_that_json_would_spoil_or_bloat_is_left_for_a_file(array):
    assert EXAMPLE.encode(array) is array
