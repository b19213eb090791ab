// The two sketch blocks without the rest of flowcube: packets per source MAC address, on a two-port wire.
//
//   p4c-bm2-ss -I ../flowcube_p4/p4src -o standalone.json standalone.p4
//
// Read the register `cells` however you like. The head of each block's file gives its layout.

#include "flowcube/cold_filter.p4"
#include "flowcube/elastic_sketch.p4"

const fc_cell_t SEED = 0x5eed;  // In earnest, keep this secret: load it from a table or a register.
const bit<32> WORDS = 1;
const bit<32> STAGES = 3;
const bit<32> BUCKETS = 16;
const bit<32> LIGHT_ROWS = 2;
const bit<32> LIGHT_WIDTH = 64;
const bit<32> COLD_WIDTH = 8;
const bit<32> ELASTIC_CELLS = FC_ELASTIC_CELLS(WORDS, STAGES, BUCKETS, LIGHT_ROWS, LIGHT_WIDTH);

register<fc_cell_t>(ELASTIC_CELLS + FC_COLD_CELLS(COLD_WIDTH)) cells;

header ethernet_h {
    bit<48> dst;
    bit<48> src;
}

struct headers_t { ethernet_h ethernet; }
struct metadata_t { }

control CountSources(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    ColdFilter(words = WORDS, width = COLD_WIDTH, first_bits = 2, second_bits = 3) cold;
    ElasticSketch(WORDS, STAGES, BUCKETS, LIGHT_ROWS, LIGHT_WIDTH) elastic;

    apply {
        fc_key_t  key = fc_key((fc_packed_key_t)hdr.ethernet.src);
        fc_cell_t weight = 1;
        cold.apply(cells, ELASTIC_CELLS, SEED, key, weight);
        elastic.apply(cells, 0, SEED, key, weight);

        standard.egress_spec = standard.ingress_port == 1 ? 9w2 : 9w1;
    }
}

parser ParseEthernet(packet_in pkt, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    state start {
        pkt.extract(hdr.ethernet);
        transition accept;
    }
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control EmitEthernet(packet_out pkt, in headers_t hdr) {
    apply { pkt.emit(hdr); }
}

V1Switch(ParseEthernet(), NoChecksum(), CountSources(), NoEgress(), NoChecksum(), EmitEthernet()) main;
