import pytest

from flowcube_collector.times import moment
from flowcube_cube.moves import Move


def move(before, after):
    return Move(moment(0), moment(0), before, after, margin=0)


@pytest.mark.parametrize(
    ("witness", "accounts"), [((419, 524), False), ((400, 100), False), ((400, 900), True), ((0, 5), True)]
)
def test_a_witness_accounts_for_a_tripling_only_if_it_went_about_as_far_the_same_way(witness, accounts):
    assert move(*witness).accounts_for(move(304, 891)) is accounts
