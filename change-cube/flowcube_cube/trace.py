"""Following dependencies, breadth first with a visited set, so that cycles and wide fans end."""

from collections.abc import Collection
from typing import Literal

from flowcube_collector.store import Store
from flowcube_cube.change import id_milliseconds
from flowcube_cube.record import at_times

Direction = Literal["up", "down"]
MAX_HOPS = 16
MAX_CHANGES = 2000

_NEIGHBOURS: dict[Direction, str] = {
    "up": f"""SELECT DISTINCT arrayJoin(dependencies.cause) FROM changes
              WHERE {at_times("times")} AND id IN {{ids:Array(String)}}""",
    "down": "SELECT DISTINCT effect FROM change_links WHERE cause IN {ids:Array(String)}",
}


def reach(store: Store, start: Collection[str], direction: Direction, hops: int = MAX_HOPS) -> tuple[list[str], bool]:
    """The ids that links lead to from `start`, nearest first, and whether a limit kept any out."""
    reached: dict[str, None] = {}
    followed, frontier = set(start), list(start)
    for hop in range(min(hops, MAX_HOPS) + 1):
        if not frontier or hop == hops < MAX_HOPS:
            break
        parameters = {"ids": frontier, "times": sorted({id_milliseconds(each) for each in frontier})}
        rows = store.rows(f"{_NEIGHBOURS[direction]} LIMIT {MAX_CHANGES + 1}", parameters)
        found = sorted(each for (each,) in rows if each not in reached)
        room = MAX_CHANGES - len(reached) if hop < MAX_HOPS else 0
        reached.update(dict.fromkeys(found[:room]))
        if len(found) > room:
            return list(reached), True
        frontier = [each for each in found if each not in followed]
        followed.update(frontier)
    return list(reached), False
