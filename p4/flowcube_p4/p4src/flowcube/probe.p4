// Reading and writing a job's register from the controller.
//
// bmv2 has no register access over P4Runtime. So the controller sends a probe as a PacketOut, and the same probe
// comes back as a PacketIn with the answer. Probes queue with the traffic, and each is safe to repeat.

#ifndef FLOWCUBE_PROBE_P4
#define FLOWCUBE_PROBE_P4

#include "cells.p4"

const bit<8> FC_READ = 1;    // reply with the block of 64 cells at `address`
const bit<8> FC_CLEAR = 2;   // zero that block
const bit<8> FC_WRITE = 3;   // store `value` at `address`
const bit<8> FC_CLOCK = 4;   // reply with the switch's time in `value`

#define FC_EACH_CELL(STEP) \
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) \
    STEP(8) STEP(9) STEP(10) STEP(11) STEP(12) STEP(13) STEP(14) STEP(15) \
    STEP(16) STEP(17) STEP(18) STEP(19) STEP(20) STEP(21) STEP(22) STEP(23) \
    STEP(24) STEP(25) STEP(26) STEP(27) STEP(28) STEP(29) STEP(30) STEP(31) \
    STEP(32) STEP(33) STEP(34) STEP(35) STEP(36) STEP(37) STEP(38) STEP(39) \
    STEP(40) STEP(41) STEP(42) STEP(43) STEP(44) STEP(45) STEP(46) STEP(47) \
    STEP(48) STEP(49) STEP(50) STEP(51) STEP(52) STEP(53) STEP(54) STEP(55) \
    STEP(56) STEP(57) STEP(58) STEP(59) STEP(60) STEP(61) STEP(62) STEP(63)

header fc_probe_h {
    bit<32>   tag;  // pairs a reply with its probe
    bit<8>    operation;
    bit<8>    job;
    bit<32>   address;
    fc_cell_t value;
}

// bmv2 lets a packet grow by 512 bytes. This adds 384.
header fc_block_h {
#define FC_DECLARE_CELL(i) fc_cell_t cell##i;
    FC_EACH_CELL(FC_DECLARE_CELL)
}

control AnswerProbe(register<fc_cell_t> cells, in fc_probe_h probe, inout fc_block_h block) {
#define FC_READ_CELL(i)  cells.read(block.cell##i, probe.address + i);
#define FC_CLEAR_CELL(i) cells.write(probe.address + i, 0);

    apply {
        if (probe.operation == FC_READ) {
            block.setValid();
            FC_EACH_CELL(FC_READ_CELL)
        } else if (probe.operation == FC_CLEAR) {
            FC_EACH_CELL(FC_CLEAR_CELL)
        } else if (probe.operation == FC_WRITE) {
            cells.write(probe.address, probe.value);
        }
    }
}

#endif
