"""The shapes of storms. Motion is toward +x, so the right rear is at negative x and y."""

import math
from typing import NamedTuple

import numpy as np

from hookecho.data.simulator.canvas import NO_ECHO, Canvas, Plane, bump, ramp, spot


class Storm(NamedTuple):
    """The numbers from which one scan is painted."""

    rotation: float
    """The low-level vorticity, in 0.001/s."""
    top: float
    """The echo top, in km."""
    discreteness: float
    """How far the storm stands apart from others, from 0 to 1."""
    outflow: float
    """The anvil's direction, in radians to the left of the storm's motion."""


def _loss_aloft(z: np.ndarray, top: float) -> np.ndarray:
    """Return the dBZ by which a core weakens with height, to about 20 dBZ at the echo top."""
    return 36 * (z / top) ** 4 + 3 * z / top


def _plume(
    along: np.ndarray,
    across: np.ndarray,
    behind: float,
    ahead: float | np.ndarray,
    width: float | np.ndarray,
) -> np.ndarray:
    """Return the dBZ lost away from a core. It is 20 on an oval, blunt upwind and long downwind."""
    stretched = np.maximum(along / ahead, -along / behind)
    distance = np.sqrt(stretched * stretched + np.square(across / width))
    return 20 * distance * np.sqrt(distance)


def _anvil(canvas: Canvas, plane: Plane, top: float, size: float) -> None:
    """Paint weak echo aloft, which spreads downwind from the origin."""
    along, across = plane
    depth = 30 * np.square((canvas.z / top - 0.55) / 0.42)
    width = size * (10 + 0.2 * np.clip(along, 0, 60))
    spread = _plume(along - 6 * size, across, 12 * size, 60 * size, width)
    canvas.add_echo(canvas.between(26, 36) - depth - spread * (0.4 + spread / 45))


def _vortex(canvas: Canvas, plane: Plane, strength: float, depth: float) -> None:
    """Paint a circulation at the origin whose vorticity is `strength` in the lowest 2 km."""
    radius = canvas.between(2.1, 3.0)
    lean = canvas.between(0.1, 0.5) * (canvas.z - 1)
    core = spot(plane, lean, lean * 0.5, (radius * canvas.between(1.0, 1.5), radius))
    canvas.vorticity += strength * ramp(canvas.z, depth + 2, 2) * core
    canvas.turbulence += 0.3 * strength * ramp(canvas.z, depth + 2, 1) * np.sqrt(core)


def _updraft(canvas: Canvas, plane: Plane, top: float, size: float, vigour: float) -> None:
    """Paint inflow below, outflow at the top, and a pair of vortices tilted out of the shear."""
    z = canvas.z / top
    column = spot(plane, 0.25 * canvas.z, 0, (5.5 * size, 5.5 * size))
    canvas.divergence += vigour * column * (1.1 * bump(z, 0.92, 0.2) - 1.2 * bump(z, 0.1, 0.4))
    canvas.turbulence += vigour * np.sqrt(column) * (0.35 + 1.1 * bump(z, 0.8, 0.4))
    canvas.vorticity -= vigour * column * plane[1] / (4 * size) * bump(z, 0.5, 0.3)


def cell(canvas: Canvas, x: float, y: float, top: float, outflow: float) -> Plane:
    """Paint an ordinary cell, whose strength follows its height, and return the plane about it."""
    size = canvas.between(0.5, 0.85) * (0.45 + top / 18)
    peak = min(33 + 2.0 * top, 57) + canvas.between(-4, 4)
    length = canvas.between(7, 14)
    vigour = canvas.between(0.07, 0.14) * top
    plane = canvas.plane(x, y, outflow + canvas.between(-0.5, 0.5))
    along, across = plane
    loss = _plume(along - 0.25 * canvas.z, across, 6 * size, length * size, 6.5 * size)
    canvas.add_echo(peak - _loss_aloft(canvas.z, top) - loss)
    _updraft(canvas, plane, top, size, vigour)
    if top > 10:
        _anvil(canvas, plane, top, 0.8 * size)
    return plane


def supercell(canvas: Canvas, storm: Storm) -> None:
    """Paint a supercell about its low-level mesocyclone, with the core to the left front."""
    z = canvas.z
    top = storm.top
    size = canvas.between(0.8, 1.2)
    flank = float(np.clip(0.4 * storm.outflow - 0.1, -0.35, 0.4)) + canvas.between(-0.4, 0.25)
    x = canvas.between(-10, -4)
    y = canvas.between(-4, 1) - 5 * flank
    plane = canvas.plane(x, y, flank)
    along, across = plane

    # The core of the forward flank leans back over the updraft with height.
    aloft = ramp(z, 2.5, 0.65 * top)
    ahead = size * canvas.between(17, 27) * (1 - 0.6 * ramp(z, 3, top))
    width = size * (canvas.between(5.0, 6.5) + 0.07 * np.clip(along, 0, 30) + 0.8 * aloft)
    left = across - size * (5.2 - 3.8 * aloft)
    # Its edge is sharpest on the inflow side.
    loss = _plume(
        along - 2.5 * size, left + 0.12 * np.abs(left) * (aloft - 1), 6 * size, ahead, width
    )
    echo = canvas.between(54, 64) - _loss_aloft(z, top) - loss

    # The hook wraps cyclonically round the rear, the further the stronger the rotation.
    radius = size * canvas.between(4.0, 5.4)
    wrap = canvas.between(0.5, 1.3) + 0.13 * storm.rotation
    turned = np.arctan2(-across, -along)  # This is 0 at the rear, and positive toward the right.
    beyond = np.maximum(np.maximum(turned - wrap, -1.6 - turned), 0) * radius
    off = np.square(np.sqrt(along * along + across * across) - radius) + beyond * beyond
    fading = 4 * np.clip(turned + 1, 0, 3) + 1.3 * np.square(z - 1)
    hook = canvas.between(47, 57) - fading - 9 * (off / 2.6) ** 0.7
    notch = spot(plane, 2.2 + 0.15 * z, -2.0, (3.4 * size, 3.2 * size))
    weak_echo = canvas.between(16, 32) * ramp(z, canvas.between(6, 9), 2) * notch
    canvas.add_echo(np.maximum(echo, hook) - weak_echo)
    _anvil(canvas, canvas.plane(x, y + 3, flank + 0.5 * math.sin(storm.outflow)), top, 1.2 * size)

    _vortex(canvas, plane, storm.rotation, depth=4)
    _updraft(canvas, (along, across - 2), top, size, canvas.between(0.11, 0.19) * top)
    # The mid-level mesocyclone says little about the ground; an anticyclone lies on its left.
    middle = canvas.between(2.2, 5.5) * ramp(z, 1.5, 5) * ramp(z, top + 1, 0.55 * top)
    lean = canvas.between(0.15, 0.55) * (z - 1)
    canvas.vorticity += middle * spot(plane, lean, 0.3 * lean, (4.2 * size, 2.3 * size))
    canvas.vorticity -= 0.3 * middle * spot(plane, 5 + lean, 8 * size, (7.0, 3.5))
    canvas.vorticity += 0.35 * middle * spot(plane, 13, -1.5, (9.0, 2.0))
    # The rear-flank downdraft spreads behind a gust front.
    low = ramp(z, 4.5, 1)
    canvas.divergence += canvas.between(1, 3) * low * spot(plane, -3.5, -3.5, (4.0, 3.5))
    gust_front = low * spot((along + 0.3 * across, across), 1.5, -6, (2.0, 6.0))
    canvas.divergence -= canvas.between(1, 2.5) * gust_front
    canvas.turbulence += canvas.between(1, 3.5) * gust_front


def _line(canvas: Canvas, storm: Storm, bulge: float) -> None:
    """Paint a convective line with trailing stratiform rain, bowed forward by `bulge` km."""
    z = canvas.z
    top = storm.top
    forward, along = canvas.plane(canvas.between(1, 5), 0, canvas.between(-0.7, 0.4))
    apex = canvas.between(-12, 2)
    span = canvas.between(15, 24)
    wave = canvas.between(0.15, 0.35)
    phase = canvas.between(0, 6.3)
    swell = canvas.between(0.4, 1.6)

    def front(position: np.ndarray) -> np.ndarray:
        return bulge * bump(position, apex, span) + swell * np.sin(wave * position + phase)

    ahead = forward - front(along) + float(front(np.zeros(1))[0])
    tilted = ahead + 2.5 + canvas.between(0.1, 0.6) * (z - 1)
    cores = np.cos(canvas.between(0.3, 0.55) * along + 0.2 * canvas.scan)
    cores = cores + 0.7 * canvas.noise("broad", lasting=True)
    loss = _plume(tilted, 0 * along, canvas.between(6, 10), 3.2 + 0.3 * z, 1.0)
    canvas.add_echo(canvas.between(48, 57) + 2.5 * cores - _loss_aloft(z - 0.5 * cores, top) - loss)

    bright_band = 5 * bump(z, canvas.between(3, 4), 0.8) - 3.2 * np.maximum(z - 4, 0)
    trough = 5 * bump(ahead, -16, 5)
    rear_inflow = 1.5 * bulge * spot((ahead, along), -20, apex, (11.0, 6.0)) * ramp(z, 7, 3)
    overhang = 3.5 * np.maximum(ahead + 3 - 1.3 * np.maximum(z - 4, 0), 0)
    stratiform = canvas.between(22, 36) + bright_band - trough - rear_inflow - overhang
    canvas.add_echo(stratiform - np.maximum(-ahead - 70, 0))

    vigour = canvas.between(1.2, 2.4) + bulge / 12
    edge = bump(tilted, 2.5, 2.6)
    canvas.divergence -= vigour * edge * ramp(z, 0.6 * top, 1) * (1 + 0.25 * cores)
    canvas.divergence += 0.6 * vigour * bump(tilted, 0, 6) * bump(z, 0.9 * top, 2.2)
    canvas.divergence += 0.4 * vigour * bump(ahead, -7, 4) * ramp(z, 3.5, 1)
    canvas.turbulence += 0.8 * vigour * np.sqrt(edge)
    # Shallow mesovortices lie along the gust front, and bookend vortices behind the bow's ends.
    place = canvas.between(-5, 5)
    for offset, share in ((0, 1), (canvas.between(11, 20), 0.5), (canvas.between(-20, -11), 0.4)):
        _vortex(canvas, (ahead + 0.8, along - place - offset), share * storm.rotation, depth=3)
    for side, share in ((1, 1.0), (-1, -0.7)):
        bookend = spot((ahead, along), -8, apex + side * span, (6.0, 6.0))
        canvas.vorticity += share * bulge / 7 * bookend * bump(z, 4, 3)


def squall_line(canvas: Canvas, storm: Storm) -> None:
    """Paint a line that is nearly straight."""
    _line(canvas, storm, bulge=canvas.between(0, 2))


def bow_echo(canvas: Canvas, storm: Storm) -> None:
    """Paint a line that bows forward by 10 to 18 km."""
    _line(canvas, storm, bulge=canvas.between(10, 18))


def weak_cell(canvas: Canvas, storm: Storm) -> None:
    """Paint one ordinary cell near the centre, with a shallow vortex on its right."""
    plane = cell(canvas, canvas.between(-3, 0), canvas.between(-1.5, 1.5), storm.top, storm.outflow)
    _vortex(canvas, (plane[0], plane[1] + 1.5), storm.rotation, depth=3)


def cluster(canvas: Canvas, storm: Storm) -> None:
    """Paint a leading cell among younger and older ones, in a patch of their light rain."""
    weak_cell(canvas, storm)
    for _ in range(int(canvas.between(2, 5))):
        _companion(canvas, storm, canvas.between(9, 19), canvas.between(0.6, 0.95))
    along, across = canvas.plane(canvas.between(-8, 8), canvas.between(-8, 8), storm.outflow)
    rain = canvas.between(16, 32) - 3 * np.maximum(canvas.z - 4, 0)
    rain = rain + 3 * canvas.noise("broad", lasting=True) - _plume(along, across, 16, 28, 17)
    canvas.add_echo(np.maximum(rain, NO_ECHO))


def _companion(canvas: Canvas, storm: Storm, distance: float, stature: float) -> None:
    """Paint a cell `distance` km away, whose height is about `stature` times the storm's."""
    bearing = canvas.between(0, 2 * math.pi)
    top = max(4.5, stature * min(storm.top, 13) + canvas.between(-0.2, 0.2) * (canvas.scan - 2))
    cell(canvas, distance * math.cos(bearing), distance * math.sin(bearing), top, storm.outflow)


def neighbours(canvas: Canvas, storm: Storm) -> None:
    """Paint other cells. The less discrete the storm is, the more there are and the nearer."""
    for rank in range(1 + round(2.4 * (1 - storm.discreteness))):
        distance = 13 + 24 * storm.discreteness + 5 * rank + canvas.between(0, 4)
        _companion(canvas, storm, distance, canvas.between(0.55, 0.9))


PAINTERS = {
    "supercell": supercell,
    "squall line": squall_line,
    "bow echo": bow_echo,
    "cluster": cluster,
    "weak cell": weak_cell,
}
