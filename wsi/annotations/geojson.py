"""GeoJSON, in each layout that QuPath has written."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from shapely import Geometry

from wsi.annotations.regions import Frame, Region, points, polygon, reading

_DETECTIONS = {
    "cell",
    "detection",
    "tile",
    "PathCellObject",
    "PathDetectionObject",
    "PathTileObject",
}
_GAP_IN_A_LOOP = 0.05
_WITHOUT_AREA = {"Point", "MultiPoint", "LineString", "MultiLineString"}


def read_geojson(content: bytes, frame: Frame) -> list[Region]:
    """Regions from a collection, a list of features, one feature or a bare geometry.

    Cells and other detections count only in a file with no annotations, which they would riddle.
    """
    document = json.loads(content)
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list):
        raise ValueError("it holds no GeoJSON features")
    annotations: list[Region] = []
    detections: list[Region] = []
    for number, feature in enumerate(features, 1):
        with reading(f"feature {number}"):
            properties = feature.get("properties") or {}
            kind = (
                properties.get("objectType") or properties.get("object_type") or feature.get("id")
            )
            regions = detections if kind in _DETECTIONS else annotations
            label = _label(properties)
            shapes = _shapes(feature.get("geometry", feature), frame)
            regions += [Region(label, shape) for shape in shapes]
    return annotations or detections


def _label(properties: dict[str, Any]) -> str:
    names = ("classification", "class", "label")
    label = next((properties[name] for name in names if properties.get(name) is not None), "")
    if isinstance(label, dict):
        label = label.get("name") or label.get("names") or ""
    return (": ".join(label) if isinstance(label, list) else str(label)).strip()


def _shapes(geometry: dict[str, Any] | None, frame: Frame) -> Iterator[Geometry]:
    if geometry and geometry["type"] == "LineString" and _is_a_loop(geometry["coordinates"]):
        geometry = {"type": "Polygon", "coordinates": [geometry["coordinates"]]}
    if geometry is None or geometry["type"] in _WITHOUT_AREA:
        return
    if geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _shapes(part, frame)
        return
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"the type {geometry['type']!r} is not GeoJSON")
    parts = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
    for rings in filter(None, parts):
        # QuPath crops a slide to its scanned area, and measures from that corner.
        outline, *holes = (points(ring) + frame.scanned_corner for ring in rings)
        yield polygon(outline, holes)


def _is_a_loop(coordinates: Any) -> bool:
    """Whether a line ends about where it began: an outline, drawn with the wrong tool."""
    line = points(coordinates)
    length = np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    return len(line) > 3 and bool(np.linalg.norm(line[-1] - line[0]) <= _GAP_IN_A_LOOP * length)
