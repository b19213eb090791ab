// What every block shares: the register cell, the key and the hashes.

#ifndef FLOWCUBE_CELLS_P4
#define FLOWCUBE_CELLS_P4

#include <core.p4>
#include <v1model.p4>

// A block keeps its state in a run of cells of a register that the caller passes in, from `base` on.
// One cell type serves every block, so that one probe can read them all.
// No count ever exceeds the weight inserted, so nothing wraps below a total weight of 2^48.
typedef bit<48> fc_cell_t;

// A key of up to 54 bytes, lowest word first. Blocks use only its first `words` words.
struct fc_key_t {
    fc_cell_t w0;
    fc_cell_t w1;
    fc_cell_t w2;
    fc_cell_t w3;
    fc_cell_t w4;
    fc_cell_t w5;
    fc_cell_t w6;
    fc_cell_t w7;
    fc_cell_t w8;
}
typedef bit<432> fc_packed_key_t;

// The bmv2 back end has no loops. `words` is a constant, so the compiler drops the unused steps.
#define FC_EACH_WORD(STEP)        \
    STEP(0)                       \
    if (words > 1) { STEP(1) }    \
    if (words > 2) { STEP(2) }    \
    if (words > 3) { STEP(3) }    \
    if (words > 4) { STEP(4) }    \
    if (words > 5) { STEP(5) }    \
    if (words > 6) { STEP(6) }    \
    if (words > 7) { STEP(7) }    \
    if (words > 8) { STEP(8) }

// Make a key from concatenated fields: fc_key((fc_packed_key_t)(src ++ dst)).
fc_key_t fc_key(in fc_packed_key_t packed) {
    return {
        packed[47:0], packed[95:48], packed[143:96], packed[191:144], packed[239:192],
        packed[287:240], packed[335:288], packed[383:336], packed[431:384]
    };
}

// Stir a word into a hash. CRCs would not do: those that differ only by their seed collide alike.
#define FC_STIR(hash, word)                                        \
    hash = (hash ^ (bit<64>)(word)) * 64w0x9e3779b97f4a7c15;       \
    hash = hash ^ (hash >> 32);

// Values that are used often are computed in actions, here and in the other blocks. p4c copies a plain expression
// into each of its uses, and for a chain of stirs that doubles the program with every link.

// The hash of a key, from which every table derives its own. A secret seed keeps senders from aiming at a bucket.
control KeyHash(in fc_cell_t seed, in fc_key_t key, out bit<64> key_hash)(bit<32> words) {
#define FC_HASH_WORD(i) FC_STIR(key_hash, key.w##i)
    @hidden action stir_in_key() {
        FC_EACH_WORD(FC_HASH_WORD)
    }

    apply {
        key_hash = (bit<64>)seed;
        stir_in_key();
    }
}

// Find a key's slot in the table numbered `salt`, which starts at `base` and has `slots` slots of `cells` cells.
// The low half of `bits` is left over for other choices.
control Locate(in bit<64> key_hash, in bit<32> base, out bit<32> address, out bit<64> bits)
              (bit<32> salt, bit<32> slots, bit<32> cells) {
    @hidden action pick_slot() {
        FC_STIR(bits, salt)
        FC_STIR(bits, 32w0)
        address = base + (bit<32>)(((bits >> 32) * (bit<64>)slots) >> 32) * cells;
    }

    apply {
        bits = key_hash;
        pick_slot();
    }
}

#endif
