// Elastic Sketch (Yang et al., SIGCOMM 2018) in its hardware form.
//
// The heavy part is a series of stages with one seat per bucket. What loses a vote, or is evicted, moves on to the
// next stage and at last to the light part, a Count-Min. Weight only moves forward, and none is dropped.
//
// A key's seats add up to a lower bound. Those plus its least light counter are an upper bound.
//
// The paper flags a resident that may also have weight further on. Here that flag is a number, the `prior`: all the
// weight that had passed the bucket when the resident came. It is 0 for an exact count, and otherwise bounds what the
// resident can have further on, for a large flow far more tightly than the light part does.
//
// Cells, from `base`:  stages x buckets x [count, passed, prior, key words...],  light_rows x light_width

#ifndef FLOWCUBE_ELASTIC_SKETCH_P4
#define FLOWCUBE_ELASTIC_SKETCH_P4

#include "cells.p4"

// A resident leaves once the votes against it reach 8 times its count.
const bit<8> FC_EVICTION_SHIFT = 3;

// A bucket's cells.
const bit<32> FC_COUNT = 0;    // the resident's weight since it came; 0 in an empty bucket
const bit<32> FC_PASSED = 1;   // all the weight that went on from here
const bit<32> FC_PRIOR = 2;    // FC_PASSED when the resident came. The difference is the votes against it.
const bit<32> FC_TALLIES = 3;  // the key follows

const bit<32> FC_STAGE_SALT = 0x100;
const bit<32> FC_LIGHT_SALT = 0x200;

// What travels between the stages. A weight of 0 means that it has found its place.
struct fc_item_t {
    fc_key_t  key;
    bit<64>   key_hash;
    fc_cell_t weight;
}

control HeavyStage(register<fc_cell_t> cells, in bit<32> base, in fc_cell_t seed, inout fc_item_t item)
                  (bit<32> stage, bit<32> words, bit<32> buckets) {
    Locate(FC_STAGE_SALT + stage, buckets, FC_TALLIES + words) locate;
    KeyHash(words) rehash;

#define FC_READ_RESIDENT(i)  cells.read(resident.w##i, bucket + (FC_TALLIES + i));
#define FC_COMPARE(i)        difference = difference | (resident.w##i ^ item.key.w##i);
#define FC_SEAT_ITEM(i)      cells.write(bucket + (FC_TALLIES + i), item.key.w##i);
#define FC_CARRY_RESIDENT(i) item.key.w##i = resident.w##i;

    apply {
        bit<32>   bucket;
        bit<64>   unused;
        fc_cell_t count;
        fc_cell_t passed;
        fc_cell_t prior;
        fc_cell_t difference = 0;
        fc_key_t  resident = {0, 0, 0, 0, 0, 0, 0, 0, 0};

        locate.apply(item.key_hash, base + stage * buckets * (FC_TALLIES + words), bucket, unused);
        cells.read(count, bucket + FC_COUNT);
        FC_EACH_WORD(FC_READ_RESIDENT)
        FC_EACH_WORD(FC_COMPARE)

        if (count == 0) {
            cells.write(bucket + FC_COUNT, item.weight);
            FC_EACH_WORD(FC_SEAT_ITEM)
            item.weight = 0;
        } else if (difference == 0) {
            cells.write(bucket + FC_COUNT, count + item.weight);
            item.weight = 0;
        } else {
            cells.read(passed, bucket + FC_PASSED);
            cells.read(prior, bucket + FC_PRIOR);
            if (((passed - prior + item.weight) >> FC_EVICTION_SHIFT) < count) {
                cells.write(bucket + FC_PASSED, passed + item.weight);
            } else {
                // The item takes the seat, and the resident travels on in its place.
                cells.write(bucket + FC_COUNT, item.weight);
                cells.write(bucket + FC_PASSED, passed + count);
                cells.write(bucket + FC_PRIOR, passed + count);
                FC_EACH_WORD(FC_SEAT_ITEM)
                FC_EACH_WORD(FC_CARRY_RESIDENT)
                item.weight = count;
                rehash.apply(seed, item.key, item.key_hash);
            }
        }
    }
}

control LightRow(register<fc_cell_t> cells, in bit<32> base, in fc_item_t item)(bit<32> row, bit<32> width) {
    Locate(FC_LIGHT_SALT + row, width, 1) locate;

    apply {
        bit<32>   counter_at;
        bit<64>   unused;
        fc_cell_t count;

        locate.apply(item.key_hash, base + row * width, counter_at, unused);
        cells.read(count, counter_at);
        cells.write(counter_at, count + item.weight);
    }
}

#define FC_ELASTIC_CELLS(words, stages, buckets, light_rows, light_width) \
    ((stages) * (buckets) * (FC_TALLIES + (words)) + (light_rows) * (light_width))

// Add `weight` to `key`. It takes 1 to 4 stages and 1 to 3 light rows. Apply it in ingress, which is one thread.
control ElasticSketch(register<fc_cell_t> cells, in bit<32> base, in fc_cell_t seed,
                      in fc_key_t key, in fc_cell_t weight)
                     (bit<32> words, bit<32> stages, bit<32> buckets, bit<32> light_rows, bit<32> light_width) {
    KeyHash(words) first_hash;
    HeavyStage(0, words, buckets) stage0;
    HeavyStage(1, words, buckets) stage1;
    HeavyStage(2, words, buckets) stage2;
    HeavyStage(3, words, buckets) stage3;
    LightRow(0, light_width) row0;
    LightRow(1, light_width) row1;
    LightRow(2, light_width) row2;

    apply {
        fc_item_t item = {key, 0, weight};
        first_hash.apply(seed, item.key, item.key_hash);

        if (item.weight != 0) { stage0.apply(cells, base, seed, item); }
        if (stages > 1 && item.weight != 0) { stage1.apply(cells, base, seed, item); }
        if (stages > 2 && item.weight != 0) { stage2.apply(cells, base, seed, item); }
        if (stages > 3 && item.weight != 0) { stage3.apply(cells, base, seed, item); }

        if (item.weight != 0) {
            bit<32> light = base + stages * buckets * (FC_TALLIES + words);
            row0.apply(cells, light, item);
            if (light_rows > 1) { row1.apply(cells, light, item); }
            if (light_rows > 2) { row2.apply(cells, light, item); }
        }
    }
}

#endif
