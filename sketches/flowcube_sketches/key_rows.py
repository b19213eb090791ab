"""Compares and copies keys inside kernels. Both tables have the rows of `arrays.key_words`, of one width."""

from flowcube_sketches.arrays import Index, Words
from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import bits, load_first, store_first


@inline
def same_key(one: Words, one_row: Index, other: Words, other_row: Index) -> bool:
    width = one.shape[1]
    word = differences = 0
    while True:  # Most keys take one round, and this form tests for another only after it.
        ours = load_first(one, one_row * width + word, width - word, 16)
        differences |= bits(ours != load_first(other, other_row * width + word, width - word, 16))
        word += 16
        if word >= width:
            return bool(differences == 0)


@inline
def copy_key(target: Words, target_row: Index, source: Words, source_row: Index) -> None:
    width, word = source.shape[1], 0
    while True:
        part = load_first(source, source_row * width + word, width - word, 16)
        store_first(target, target_row * width + word, width - word, part)
        word += 16
        if word >= width:
            return
