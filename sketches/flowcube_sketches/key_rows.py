"""Compares and copies keys inside kernels. Both tables have the rows of `arrays.key_words`, of one width."""

from flowcube_sketches.arrays import Index, Words
from flowcube_sketches.jit import inline
from flowcube_sketches.vectors import bits, load_first, store_first


@inline
def same_key(one: Words, one_row: Index, other: Words, other_row: Index) -> bool:
    same = _same_words(one, one_row, other, other_row, 0)  # Outside the loop, its mask is made once for all keys.
    for word in range(16, one.shape[1], 16):
        same &= _same_words(one, one_row, other, other_row, word)
    return same


@inline
def _same_words(one: Words, one_row: Index, other: Words, other_row: Index, word: int) -> bool:
    width = one.shape[1]
    ours = load_first(one, one_row * width + word, width - word, 16)
    return bool(bits(ours != load_first(other, other_row * width + word, width - word, 16)) == 0)


@inline
def copy_key(target: Words, target_row: Index, source: Words, source_row: Index) -> None:
    width, word = source.shape[1], 0
    while True:
        part = load_first(source, source_row * width + word, width - word, 16)
        store_first(target, target_row * width + word, width - word, part)
        word += 16
        if word >= width:
            return
