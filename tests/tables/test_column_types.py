"""A new type of column is one file."""

import shutil
import subprocess
import sys
from pathlib import Path

NEW_TYPE = """
from dataclasses import dataclass

import numpy as np

from app.tables.encoding.base import FeatureNames, SingleColumnEncoder


@dataclass(frozen=True)
class ColourEncoder(SingleColumnEncoder):
    name = "colour"

    @staticmethod
    def claims(column):
        return all(str(cell).startswith("#") for cell in column.first)

    @staticmethod
    def statistics(name, column, reader, weights):
        return Nothing(name)

    def feature_names(self):
        return FeatureNames([(self.column, ":red")])

    def encode(self, batch, output):
        cells, codes = batch.column(self.column).distinct
        output.append(np.array([int(cell[1:3], 16) for cell in cells])[codes])

    def describe(self):
        return {}


@dataclass(frozen=True)
class Nothing:
    column: str

    def __add__(self, other):
        return self

    def encoder(self, findings):
        return ColourEncoder(self.column)
"""
FIT = """
from app.registry.schema import CODEC
from app.system.monitor import Monitor
from app.tables.io.parts import HeldPart
from app.tables.table import Dataset, Table
from app.training.fit import train
from app.training.options import FitOptions

reds = list(range(0, 240, 4))
rows = Table.from_columns({"paint": [f"#{red:02x}0000" for red in reds], "y": reds})
for types in (None, {"paint": "colour"}):
    options = FitOptions(target="y", alpha=0, types=types)
    model = train([HeldPart(Dataset(rows))], options, Monitor(2**30))
    found = model.predict(Table.from_columns({"paint": ["#7f0000"]})).scores.item()
    encoder = CODEC.decode(CODEC.encode(model.encoder))
    print(model.record.columns[0].type, *encoder.feature_names, round(found))
"""


def test_a_new_file_is_inferred_chosen_fitted_and_stored(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "app", tmp_path / "app")
    (tmp_path / "app/tables/encoding/columns/colour.py").write_text(NEW_TYPE)
    printed = subprocess.check_output([sys.executable, "-c", FIT], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["colour paint:red 127"] * 2
