"""A saved model: `tracker.json` and `weights.safetensors`. Loading one runs no code from it."""

import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from dst_jax.calibration import UNCALIBRATED, Calibration
from dst_jax.dialogue import Schema
from dst_jax.errors import InputError, located, unknown_name
from dst_jax.files import Location, replace_file
from dst_jax.models import architecture_module
from dst_jax.models.contract import Model
from dst_jax.nn.parameters import Params

FORMAT_VERSION = 1
_WEIGHT_DTYPES = ("float32", "float16", "int8")
# An int8 matrix is stored with the size of one step in each of its rows, under its name and this.
_STEP = ":step"
FILES = _DESCRIPTION, _WEIGHTS = "tracker.json", "weights.safetensors"


class SavedModel(NamedTuple):
    model: Model
    params: Params
    calibration: Calibration = UNCALIBRATED


def check_dtype(dtype: str) -> None:
    if dtype not in _WEIGHT_DTYPES:
        raise unknown_name("dtype", str(dtype), _WEIGHT_DTYPES)


def holds_model(folder: Location) -> bool:
    return (folder / _DESCRIPTION).exists() and (folder / _WEIGHTS).exists()


def save_model(folder: Path, saved: SavedModel, dtype: str) -> None:
    check_dtype(dtype)
    model, params, calibration = saved
    description = {
        "format_version": FORMAT_VERSION,
        "architecture": model.architecture,
        "slots": model.schema.slots,
        "model": model.to_json(),
        "calibration": dataclasses.asdict(calibration),
    }
    weights = dict(part for name, array in jax.device_get(params).items() for part in _stored(name, array, dtype))
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / _WEIGHTS, safetensors.numpy.save(weights))
    replace_file(folder / _DESCRIPTION, json.dumps(description, ensure_ascii=False).encode())


def load_model(folder: Path) -> SavedModel:
    if not (folder / _DESCRIPTION).is_file():
        hint = f" Did you mean {folder / 'model'}?" if (folder / "model" / _DESCRIPTION).is_file() else ""
        raise InputError(f"{folder}: not a saved model, as it has no {_DESCRIPTION}.{hint}")
    with located(folder / _DESCRIPTION):
        model, calibration = _read_description(folder / _DESCRIPTION)
    with located(folder / _WEIGHTS):
        return SavedModel(model, _read_weights(folder / _WEIGHTS, model), calibration)


def _stored(name: str, array: np.ndarray, dtype: str) -> list[tuple[str, np.ndarray]]:
    if dtype != "int8" or array.ndim != 2:
        return [(name, np.ascontiguousarray(array, "float32" if dtype == "int8" else dtype))]
    step = np.maximum(np.abs(array).max(1, keepdims=True), 1e-12) / 127
    return [(name, np.ascontiguousarray(np.round(array / step), np.int8)), (name + _STEP, step)]


def _read_description(path: Path) -> tuple[Model, Calibration]:
    try:
        description = json.loads(path.read_bytes())
        if (version := description["format_version"]) != FORMAT_VERSION:
            raise InputError(f"format version {version}; this release reads {FORMAT_VERSION}. Upgrade dst-jax")
        module = architecture_module(description["architecture"], "model")
        model = module.restore(description["model"], Schema(tuple(description["slots"])))
        return model, Calibration(**description.get("calibration", {}))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"damaged ({type(error).__name__}: {error})") from None


def _read_weights(path: Path, model: Model) -> Params:
    try:
        weights = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"cannot be read ({error})") from None
    for name, array in weights.items():
        if array.dtype.name not in _WEIGHT_DTYPES or (array.dtype == np.int8 and array.ndim != 2):
            raise InputError(f"the weight {name} cannot be stored as {array.dtype}")
    found = {(name, array.shape) for name, array in weights.items()}
    expected = {(name, like.shape) for name, like in model.param_shapes.items()}
    expected |= {(name + _STEP, (*array.shape[:1], 1)) for name, array in weights.items() if array.dtype == np.int8}
    if mismatched := found ^ expected:
        raise InputError(f"the weight {min(mismatched)[0]} does not match {_DESCRIPTION}")
    return jax.device_put(
        {
            name: np.multiply(weights[name], weights.get(name + _STEP, 1), dtype=np.float32)
            for name in model.param_shapes
        }
    )
