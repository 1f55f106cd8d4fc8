"""How the encoder and the targets are stored."""

from app.errors import Notice
from app.registry.codec import layout, layouts_by_name
from app.tables.encoding.calendar import Cycle
from app.tables.encoding.column_types import COLUMN_TYPES
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.profile import Profile
from app.tables.encoding.targets import Targets
from app.tables.parsing.date_reader import DateReader
from app.tables.parsing.number_reader import NumberReader

LAYOUTS = [
    *layouts_by_name("column", COLUMN_TYPES.values()),
    layout(
        "Encoder", Encoder, "kinds", "parts", "matrix_width", "missing", "notices", "dense_order"
    ),
    layout("Targets", Targets, "names", "classes", "readers", "missing"),
    layout(
        "NumberReader", NumberReader, "decimal", "unit", "duration", "sheet_shares", "substitutes"
    ),
    layout("DateReader", DateReader, "date_format", "time_of_day", "durations_from"),
    layout("Cycle", Cycle, "cycle", "period", "step", "harmonics"),
    layout("Profile", Profile, "quantiles", "limits", "empty"),
    layout("Notice", Notice, "code", "message"),
]
