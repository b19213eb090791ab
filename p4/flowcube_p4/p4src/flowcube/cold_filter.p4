// Cold Filter (Zhou et al., SIGMOD 2018): two layers of small counters that keep small flows out of the sketch behind.
//
// A layer holds back a key's weight until the least of its three counters is full, and passes the rest on. So that
// least counter is an upper bound of what the layer took from the key. A full counter is the signal, not an overflow.
//
// Cells, from `base`:  first layer (width),  second layer (width),  the total weight held back (1)

#ifndef FLOWCUBE_COLD_FILTER_P4
#define FLOWCUBE_COLD_FILTER_P4

#include "cells.p4"

const bit<32> FC_COLD_SALT = 0x300;

// A key's three counters share one cell, so a layer reads and writes its register once.
control ColdLayer(register<fc_cell_t> cells, in bit<32> base, in bit<64> key_hash, inout fc_cell_t weight)
                 (bit<32> layer, bit<32> width, bit<8> counter_bits) {
    Locate(FC_COLD_SALT + layer, width, 1) locate;

#define FC_FULL             ((48w1 << counter_bits) - 1)
#define FC_OFFSET(random)   ((bit<8>)(((bit<16>)(random) * (bit<16>)(48 / counter_bits)) >> 8) * counter_bits)
#define FC_COUNTER(offset)  ((cell >> offset) & FC_FULL)
#define FC_RAISE(offset)    cell = cell + ((level |-| FC_COUNTER(offset)) << offset);

    apply {
        bit<32>   cell_at;
        bit<64>   bits;
        fc_cell_t cell;

        locate.apply(key_hash, base + layer * width, cell_at, bits);
        cells.read(cell, cell_at);
        bit<8> first = FC_OFFSET(bits[7:0]);
        bit<8> second = FC_OFFSET(bits[15:8]);
        bit<8> third = FC_OFFSET(bits[23:16]);

        fc_cell_t level = FC_COUNTER(first);
        if (FC_COUNTER(second) < level) { level = FC_COUNTER(second); }
        if (FC_COUNTER(third) < level) { level = FC_COUNTER(third); }

        if (level != FC_FULL) {
            fc_cell_t passed = weight |-| (FC_FULL - level);
            level = level + (weight - passed);
            weight = passed;
            // Conservative update: only counters below the new level rise.
            FC_RAISE(first)
            FC_RAISE(second)
            FC_RAISE(third)
            cells.write(cell_at, cell);
        }
    }
}

#define FC_COLD_CELLS(width) (2 * (width) + 1)

// Lower `weight` to what gets through. Counters of 4 and 8 bits suit packets; 12 and 16 bits suit bytes.
control ColdFilter(register<fc_cell_t> cells, in bit<32> base, in fc_cell_t seed,
                   in fc_key_t key, inout fc_cell_t weight)
                  (bit<32> words, bit<32> width, bit<8> first_bits, bit<8> second_bits) {
    KeyHash(words) hash_key;
    ColdLayer(0, width, first_bits) first_layer;
    ColdLayer(1, width, second_bits) second_layer;

    apply {
        bit<64>   key_hash;
        fc_cell_t offered = weight;

        hash_key.apply(seed, key, key_hash);
        first_layer.apply(cells, base, key_hash, weight);
        if (weight != 0) { second_layer.apply(cells, base, key_hash, weight); }

        if (weight != offered) {
            fc_cell_t held;
            cells.read(held, base + 2 * width);
            cells.write(base + 2 * width, held + (offered - weight));
        }
    }
}

#endif
