"""How large a table may be. docs/tables.md states each of these."""

from app.errors import TooLarge

MAX_COLUMNS = 100_000
MAX_LEVELS = 100_000
MAX_CLASSES = 1_000
MAX_NGRAMS = 20_000
MAX_SPARSE_VALUES = 200_000_000
# Omitted JSON keys, gaps in a sheet and its shared texts are all filled out on reading, so a
# small file could ask for a huge table.
MAX_OMITTED_CELLS = 10_000_000
MAX_SHARED_TEXT = 500_000_000
# The depth at which the JSON parser gives up.
MAX_NESTING = 200


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TooLarge(
            f"The table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}. "
            "Send fewer columns."
        )


def check_sparse_size(n_values: int, cause: str) -> None:
    if n_values > MAX_SPARSE_VALUES:
        raise TooLarge(
            f"{cause} would take {n_values:,} values and the limit is {MAX_SPARSE_VALUES:,}. "
            "Send fewer rows at a time, or leave the column out with `ignore`."
        )
