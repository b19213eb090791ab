"""Compares and copies keys inside kernels. Both tables have the rows of `arrays.key_words`, of one width."""

from flowcube_sketches.arrays import Words
from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import bits, load_first


@inline
def same_key(one: Words, one_row: int, other: Words, other_row: int) -> bool:
    width = one.shape[1]
    word = differences = 0
    while True:  # Most keys take one round, and this form tests for another only after it.
        ours = load_first(one, one_row * width + word, width - word, 16)
        differences |= bits(ours != load_first(other, other_row * width + word, width - word, 16))
        word += 16
        if word >= width:
            return differences == 0


@inline
def copy_key(target: Words, target_row: int, source: Words, source_row: int) -> None:
    for word in range(source.shape[1]):
        target[target_row, word] = source[source_row, word]
