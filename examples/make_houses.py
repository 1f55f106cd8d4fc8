"""Writes houses.csv and new.csv: invented houses, the same on every run.

Prices are not linear in the columns, so a kernel has something to gain over plain ridge, and the
table has the usual flaws of an export: an identifier column and a few empty cells.
"""

import csv
import math
import random
import sys
from pathlib import Path

PRICE_PER_M2 = {"Old Town": 3900, "Riverside": 3400, "Parkside": 2900, "Northfield": 2300}
CONDITION = {"poor": 0.85, "fair": 0.95, "good": 1.0, "excellent": 1.1}

House = dict[str, float | str]


def invent_house(rng: random.Random, number: int) -> House:
    neighbourhood = rng.choice(list(PRICE_PER_M2))
    condition = rng.choices(list(CONDITION), weights=[1, 3, 5, 2])[0]
    area = round(rng.lognormvariate(4.7, 0.33))
    bedrooms = max(1, round(area / 35 + rng.gauss(0, 0.6)))
    year_built = rng.randint(1910, 2024)
    distance = round(rng.uniform(0.3, 14), 1)
    garage = rng.random() < 0.55

    location = PRICE_PER_M2[neighbourhood] * (0.8 + 0.5 * math.exp(-distance / 4))
    period_charm = 1 + 0.15 * ((year_built - 1965) / 55) ** 2
    value = area * location * period_charm * CONDITION[condition] + 18_000 * garage
    return {
        "id": number,
        "neighbourhood": neighbourhood,
        "area_m2": area,
        "bedrooms": bedrooms,
        "year_built": year_built,
        "distance_km": distance,
        "condition": condition,
        "garage": "yes" if garage else "no",
        "price": int(round(value * rng.lognormvariate(0, 0.05), -2)),
    }


def write_table(path: Path, houses: list[House], columns: list[str]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(houses)


def main(folder: Path) -> None:
    rng = random.Random(0)
    houses = [invent_house(rng, number) for number in range(1, 606)]
    sold, for_sale = houses[:600], houses[600:]
    for house in rng.sample(sold, 9):
        house["year_built"] = ""
    columns = list(sold[0])
    write_table(folder / "houses.csv", sold, columns)
    write_table(folder / "new.csv", for_sale, [name for name in columns if name != "price"])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
