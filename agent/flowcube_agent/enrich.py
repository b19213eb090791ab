"""Looks up the fields that are not in a packet, where there is a file to look them up in."""

from collections.abc import Callable, Sequence
from pathlib import Path

from flowcube_agent.batch import Rows

NEEDS_GEOIP = "it uses AS or country, and flowcube.yaml names no geoip database"

Enrich = Callable[[Rows], None]
"""Fills the columns for AS and country."""


def enricher(files: Sequence[str | Path], directory: Path) -> Enrich | None:
    """For MaxMind-format files, whose relative paths start at `directory`. None if there is no file."""
    if not files:
        return None
    from flowcube_agent.enrichment.databases import open_databases
    from flowcube_agent.enrichment.geo import Geo
    from flowcube_agent.enrichment.settings import GeoipSettings

    return Geo(open_databases(GeoipSettings(databases=tuple(map(str, files))), directory)).fill
