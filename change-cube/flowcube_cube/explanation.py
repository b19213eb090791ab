"""The answer to "why?"."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from flowcube_cube.change import Change
from flowcube_cube.suspects import CONVINCING
from flowcube_cube.traits import Trait

Side = Literal["the network", "the measurement"]
_MARGIN = 0.15
_WORTH_LISTING = 0.4
"""Of the best cause's score."""
_LEAST_SCORE = 0.2
_MAX_CAUSES = 5


class Cause(BaseModel):
    side: Side
    score: float = Field(description="From 0 to 1. It ranks causes, and is not a probability.")
    summary: str
    evidence: list[str]
    chain: list[Change] = Field(description="From the root cause to the symptom. Empty if the cause is the traffic.")


class Dismissed(BaseModel):
    """A change nearby that cannot have done it."""

    change: Change
    because: str


class Explanation(BaseModel):
    verdict: Literal["the network", "the measurement", "cannot tell"]
    symptom: str
    onset: datetime | None = Field(description="When it began. Null if nothing moved.")
    devices: list[str]
    causes: list[Cause] = Field(description="The likeliest first.")
    traits: list[Trait] = Field(description="What the affected devices share, if there are several.")
    dismissed: list[Dismissed]


def blame(side: Side, score: float, chain: Sequence[Change], evidence: Iterable[str]) -> Cause:
    root = chain[0]
    summary = root.summary() + (f" ({root.reason})" if root.reason else "")
    return Cause(side=side, score=round(score, 3), summary=summary, evidence=list(evidence), chain=list(chain))


def traffic(score: float, summary: str, evidence: Iterable[str]) -> Cause:
    return Cause(side="the network", score=round(score, 3), summary=summary, evidence=list(evidence), chain=[])


def conclude(
    symptom: str,
    onset: datetime | None,
    devices: Iterable[str],
    causes: Iterable[Cause] = (),
    traits: Iterable[Trait] = (),
    dismissed: Iterable[Dismissed] = (),
) -> Explanation:
    """A side wins if its best cause is convincing and clearly ahead of the other side's."""
    by_root: dict[str, Cause] = {}
    for cause in sorted(causes, key=lambda cause: -cause.score):
        if cause.score >= _LEAST_SCORE:
            by_root.setdefault(cause.chain[0].id if cause.chain else "", cause)
    best = max((cause.score for cause in by_root.values()), default=0)
    ranked = [cause for cause in by_root.values() if cause.score >= best * _WORTH_LISTING][:_MAX_CAUSES]
    rival = max((cause.score for cause in ranked if cause.side != ranked[0].side), default=0)
    decided = ranked and ranked[0].score >= max(CONVINCING, rival + _MARGIN)
    blamed = {change.changeset or change.id for cause in ranked for change in cause.chain}
    return Explanation(
        verdict=ranked[0].side if decided else "cannot tell",
        symptom=symptom,
        onset=onset,
        devices=sorted(devices),
        causes=ranked,
        traits=list(traits),
        dismissed=[each for each in dismissed if (each.change.changeset or each.change.id) not in blamed],
    )
