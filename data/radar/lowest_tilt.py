"""A volume's lowest tilt, packed small for a map: the radar's own rays and gates, a byte each."""

import io
from typing import NamedTuple

import numpy as np

from hookecho.core.support.errors import HookechoError, decoding

FORMAT_VERSION = 1
NO_ECHO = 0
"""The code of a gate whose echo is weaker than `WEAKEST`."""
UNMEASURED = 255
"""The code of a gate that has no value, such as one that is range-folded."""
WEAKEST = 5.0  # dBZ
FARTHEST = 280_000.0  # m: the far side of the farthest storm
_DAMAGED = "the radar picture of this volume is damaged; import it again with --overwrite"


class Packing(NamedTuple):
    """A field's moment, and its value for a code, which is `offset` plus the code times `step`."""

    moment: str
    offset: float
    step: float


PACKINGS = {
    "reflectivity": Packing("reflectivity", 0.0, 0.5),
    "radial_velocity": Packing("velocity", -128.0, 1.0),
    "correlation_coefficient": Packing("correlation", 0.0, 0.01),
}


class Rays(NamedTuple):
    """One field of a tilt.

    Attributes
    ----------
    codes
        Bytes over (ray, gate). See `Packing`, `NO_ECHO` and `UNMEASURED`.
    azimuth
        The bearing of each ray, in rising degrees.
    distance
        The metres along the ground to each gate.
    """

    codes: np.ndarray
    azimuth: np.ndarray
    distance: np.ndarray

    def lookup(self, azimuth: np.ndarray, distance: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return a table of codes, with its nearest row to each bearing and column to each distance.

        Between rays that are far apart it gives `UNMEASURED`, and beyond the gates `NO_ECHO`.
        """
        table = np.pad(self.codes, [(0, 1), (0, 0)], constant_values=UNMEASURED)
        table = np.pad(table, [(0, 0), (0, 1)], constant_values=NO_ECHO)
        around = np.r_[self.azimuth[-1] - 360, self.azimuth, self.azimuth[0] + 360]
        rays = _nearest(around, azimuth)
        has_ray = np.abs(around[rays] - azimuth) <= np.median(np.diff(around))
        gates = _nearest(self.distance, distance)
        has_gate = np.abs(self.distance[gates] - distance) <= np.diff(self.distance).max()
        rows = np.where(has_ray, (rays - 1) % len(self.azimuth), len(self.azimuth))
        return table, rows, np.where(has_gate, gates, len(self.distance))


def _nearest(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, wanted)


def encoded(values: np.ndarray, field: str) -> np.ndarray:
    """Return the codes of a field's values."""
    packing = PACKINGS[field]
    codes = np.rint((values - packing.offset) / packing.step).clip(NO_ECHO + 1, UNMEASURED - 1)
    return np.nan_to_num(codes, nan=UNMEASURED).astype(np.uint8)


def decoded(codes: np.ndarray, field: str) -> np.ndarray:
    """Return the values of a field's codes, with NaN where there is no echo or no measurement."""
    packing = PACKINGS[field]
    values = (packing.offset + packing.step * codes).astype(np.float32)
    return np.where((codes == NO_ECHO) | (codes == UNMEASURED), np.float32(np.nan), values)


def pack(latitude: float, longitude: float, elevation: float, fields: dict[str, Rays]) -> bytes:
    """Return a radar's place, a tilt's angle and its fields as the bytes of an .npz file."""
    arrays = {
        f"{field}.{part}": values if part == "codes" else values.astype(np.float32)
        for field, rays in fields.items()
        for part, values in rays._asdict().items()
    }
    arrays["format_version"] = np.array(FORMAT_VERSION)
    arrays["place"] = np.array([latitude, longitude, elevation])
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    return content.getvalue()


class LowestTilt:
    """What `pack` was given. A field is unpacked only when it is asked for.

    Attributes
    ----------
    latitude, longitude, elevation : float
        The radar's place and the tilt's angle, in degrees.
    fields : list of str
        Those of `PACKINGS` that the volume has.
    """

    def __init__(self, content: bytes) -> None:
        self._content = content
        with decoding(_DAMAGED), np.load(io.BytesIO(content)) as file:
            if file["format_version"] > FORMAT_VERSION:
                raise HookechoError("a later hookecho packed this radar picture; upgrade to see it")
            self.latitude, self.longitude, self.elevation = file["place"].tolist()
            self.fields = [field for field in PACKINGS if f"{field}.codes" in file]

    def rays(self, field: str) -> Rays:
        """Return one of `fields`."""
        with decoding(_DAMAGED), np.load(io.BytesIO(self._content)) as file:
            return Rays(*(file[f"{field}.{part}"] for part in Rays._fields))
