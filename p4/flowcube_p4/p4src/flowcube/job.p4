// One job: a filter, exact totals and a sketch, kept in two banks. One bank counts while the other is read.
//
// Cells:  the schedule (a block of 64),  then for each bank its ledger (a block of 64) and its sketch

#ifndef FLOWCUBE_JOB_P4
#define FLOWCUBE_JOB_P4

#include "cells.p4"
#include "cold_filter.p4"
#include "elastic_sketch.p4"
#include "filter.p4"
#include "packet.p4"

const bit<32> FC_BLOCK = 64;

// A bank's ledger. The reader keeps its own notes in the cells after these.
const bit<32> FC_RULE = 0;       // bit 33: counting; bit 32: filtered; below: the conditions that a packet must meet
const bit<32> FC_SEED = 1;
const bit<32> FC_PACKETS = 2;
const bit<32> FC_BYTES = 3;
const bit<32> FC_UNSURE_BYTES = 4;  // of the skipped frames that may have been IP
const bit<32> FC_SKIPPED = 4;       // plus the reason, 1 to 4: frames

// Totals stop at their largest value instead of wrapping. The reader refuses a window long before that.
#define FC_ADD(cell, amount)           \
    cells.read(total, ledger + cell);  \
    cells.write(ledger + cell, total |+| (fc_cell_t)(amount));

// Set `stages` to 0 for totals alone, and `cold_width` to 0 for no Cold Filter.
control Job(register<fc_cell_t> cells, in bit<48> now, in fc_packet_t packet, in fc_key_t key, in fc_cell_t weight)
           (bit<32> bank_cells, bit<32> words, bit<32> stages, bit<32> buckets, bit<32> light_rows, bit<32> light_width,
            bit<32> cold_width, bit<8> first_bits, bit<8> second_bits) {
    Conditions() filter;
    ColdFilter(words, cold_width, first_bits, second_bits) cold;
    ElasticSketch(words, stages, buckets, light_rows, light_width) elastic;

    bit<1>    bank;
    bit<32>   ledger;
    fc_cell_t rule;

    // The schedule is one cell, so that it changes at once: a deadline in microseconds, whose two lowest bits say
    // whether it is set and which bank counts until then. A window so ends on time, however late its reader is.
    @hidden action choose_bank() {
        fc_cell_t schedule;
        cells.read(schedule, 0);
        bank = schedule[0:0] ^ (schedule[1:1] & ~(now - schedule)[47:47]);
        ledger = FC_BLOCK + (bit<32>)bank * bank_cells;
        cells.read(rule, ledger + FC_RULE);
    }

    apply {
        fc_cell_t total;
        choose_bank();

        if (rule != 0 && packet.skipped != FC_KEYED) {
            FC_ADD(FC_SKIPPED + (bit<32>)packet.skipped, 1)
            if (packet.skipped >= FC_CUT_SHORT) { FC_ADD(FC_UNSURE_BYTES, packet.packet_size) }
        } else if (rule != 0) {
            bit<32> met = 0;
            if (rule[32:32] == 1) { filter.apply(bank, packet, met); }
            if (met == rule[31:0]) {
                FC_ADD(FC_PACKETS, 1)
                FC_ADD(FC_BYTES, packet.packet_size)
                if (stages > 0) {
                    fc_cell_t seed;
                    fc_cell_t passed = weight;
                    bit<32>   sketch = ledger + FC_BLOCK;
                    cells.read(seed, ledger + FC_SEED);
                    if (cold_width > 0) {
                        bit<32> behind = sketch + FC_ELASTIC_CELLS(words, stages, buckets, light_rows, light_width);
                        cold.apply(cells, behind, seed, key, passed);
                    }
                    elastic.apply(cells, sketch, seed, key, passed);
                }
            }
        }
    }
}

#endif
