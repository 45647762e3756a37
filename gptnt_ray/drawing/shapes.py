"""Shapes as values: the same shape paints a part and defines where it can be clicked."""

import math
from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]
Size = tuple[int, int]
Direction = Literal["up", "down", "left", "right"]
STEPS: dict[Direction, tuple[int, int]] = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True)
class Rect:
    """An upright rectangle, whose corners are rounded by `radius`."""

    left: float
    top: float
    right: float
    bottom: float
    radius: float = 0

    @classmethod
    def around(cls, centre: Point, width: float, height: float, radius: float = 0) -> "Rect":
        """Build a rectangle from its centre and size."""
        x, y = centre
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2, radius)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def grown(self, by: float) -> "Rect":
        """Return the rectangle with each side moved outward."""
        radius = max(0, self.radius + by) if self.radius else 0
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by, radius)

    def overlaps(self, other: "Rect") -> bool:
        """Say whether the two rectangles intersect. Touching does not count."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class Circle:
    """A disc."""

    centre: Point
    radius: float


@dataclass(frozen=True)
class Polygon:
    """A closed shape with straight sides."""

    points: tuple[Point, ...]


@dataclass(frozen=True)
class Stroke:
    """One or more lines of equal width."""

    paths: tuple[tuple[Point, ...], ...]
    width: float


Shape = Rect | Circle | Polygon | Stroke


def line(start: Point, end: Point, width: float) -> Stroke:
    """Build a straight line."""
    return Stroke(((start, end),), width)


def arrow(centre: Point, direction: Direction, length: float, breadth: float) -> Polygon:
    """Build a triangle that points in `direction`."""
    (x, y), (dx, dy) = centre, STEPS[direction]
    base_x, base_y = x - dx * length / 2, y - dy * length / 2
    tip = (x + dx * length / 2, y + dy * length / 2)
    across, down = dy * breadth / 2, dx * breadth / 2
    return Polygon((tip, (base_x + across, base_y + down), (base_x - across, base_y - down)))


def diamond(centre: Point, reach: float) -> Polygon:
    """Build a square that stands on a corner."""
    x, y = centre
    return Polygon(((x, y - reach), (x + reach, y), (x, y + reach), (x - reach, y)))


def star(centre: Point, reach: float) -> Polygon:
    """Build a five-pointed star."""
    x, y = centre
    spokes = [(reach * (0.42 if step % 2 else 1), step * math.pi / 5) for step in range(10)]
    return Polygon(tuple((x + r * math.sin(angle), y - r * math.cos(angle)) for r, angle in spokes))
