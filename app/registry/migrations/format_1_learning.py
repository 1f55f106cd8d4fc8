"""Format 1's learned parts, as format 2 has them. Format 1 stored each under its class's name."""

from typing import Any

import numpy as np

State = dict[str, Any]

BASES = {"Basis": "identity", "Monomials": "polynomial", "Fourier": "fourier", "Haar": "wavelet"}


def migrate(state: State) -> State:
    rest = {k: v for k, v in state.items() if k not in ("function", "scoring", "summary")}
    stages, scoring, record = _stages(state["function"]), state["scoring"], state["record"]
    if validation := record["validation"]:  # Its verdict went by the training rows' baseline.
        record = record | {"validation": validation | {"baseline_risk": record["baseline_risk"]}}
    return rest | {
        **stages,
        "link": _link(scoring),
        "loss": {"type": "loss.absolute" if scoring["absolute"] else "loss.squared"},
        "intervals": state["intervals"] and _intervals(state["intervals"], stages["input_map"]),
        "statistics": state["summary"] and _statistics(state["summary"]),
        "never_negative": False,
        "record": record,
    }


def _stages(function: State) -> State:
    if function["type"] == "PrimalFunction":
        basis = function["basis"]
        linear = _renamed(function, "function.linear", intercept="level", without="basis")
        return {
            "input_map": _renamed(basis, f"input_map.{BASES[basis['type']]}"),
            "function": linear,
        }
    space, centres = function["space"], _array(function["centres"])
    origin, unit = _array(space["origin"]), _array(space["unit"])
    input_map: State = {"type": "input_map.identity"}
    if space["kernel"]["type"] != "Precomputed":
        input_map = {"type": "input_map.scale", "origin": origin, "unit": unit}
        centres = (centres - origin) / unit
    kernel = _renamed(space["kernel"], f"kernel.{space['kernel']['type'].lower()}")
    function = _renamed(function, "function.kernel", without="space")
    return {"input_map": input_map, "function": function | {"kernel": kernel, "centres": centres}}


def _link(scoring: State) -> State:
    """A transformed target came straight back, as its median."""
    if not scoring["transform"]:
        return {"type": "link.highest_score" if scoring["n_classes"] else "link.identity"}
    zeros = np.zeros(len(_array(scoring["origin"])))
    shift = zeros + (scoring["transform"] == "log1p")
    smearing = {"offsets": zeros[None], "gain": zeros + 1}
    return {"type": "link.box_cox", "power": zeros, "shift": shift, "floor": -shift, **smearing}


def _intervals(intervals: State, input_map: State) -> State:
    novelty: State = {"type": "novelty.nearest_centre"}
    if intervals["remoteness"]["type"] == "Leverage":
        novelty = _renamed(intervals["remoteness"], "novelty.mahalanobis")
        if input_map["type"] == "input_map.scale":  # It was of the features, and is now of z.
            mean, whitener = _array(novelty["mean"]), _array(novelty["whitener"])
            origin, unit = (input_map[key][: len(mean)] for key in ("origin", "unit"))
            novelty |= {"mean": (mean - origin) / unit, "whitener": (whitener.T * unit).T}
    noise = [_renamed(model, "noise_model", covariates="clues") for model in intervals["noise"]]
    changed = {"novelty": novelty, "noise": noise, "is_symmetric": True}
    return _renamed(intervals, "intervals", without="remoteness") | changed


def _statistics(summary: State) -> State:
    factor = _renamed(summary["factor"], "qr_factor", residual_ss="leftover", min_pivot="weakest")
    return _renamed(summary, "sufficient_statistics", scale="unit") | {"factor": factor}


def _renamed(value: State, tag: str, without: str = "", **old_keys: str) -> State:
    new_key = {old: new for new, old in old_keys.items()}
    return {new_key.get(k, k): v for k, v in value.items() if k != without} | {"type": tag}


def _array(stored: Any) -> Any:
    if isinstance(stored, dict):
        return np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
    return stored
