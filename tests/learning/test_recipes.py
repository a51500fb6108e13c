from hypothesis import given
from hypothesis import strategies as st

from worker.learning.entries import Recipe

RANGES = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5)
START = Recipe("base", 0, "origin")


def taken(recipe, end):
    return [offset for offset in range(end) if recipe.takes(offset)]


@given(RANGES, RANGES)
def test_a_recipe_takes_all_but_what_was_dropped(first, second):
    dropped = {offset for start, end in first + second for offset in range(start, end)}
    assert taken(START.without(first).without(second), 22) == sorted(set(range(22)) - dropped)


@given(RANGES, RANGES, st.integers(0, 21))
def test_recipes_share_a_snapshot_just_when_they_took_the_same_examples(first, second, offset):
    one, other = START.without(first), START.without(first).without(second)
    assert (one.lineage(offset) == other.lineage(offset)) == (taken(one, offset) == taken(other, offset))
    assert one.lineage(offset) != Recipe("another", 0, "origin", one.dropped).lineage(offset)
