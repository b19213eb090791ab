// Your own pipeline, with flowcube's jobs inside it. The four numbered steps are all that it takes.
//
//   flowcube p4 build --out build          (for a device whose `p4` entry has `attach: true`)
//   p4c-bm2-ss -I build/DEVICE --p4runtime-files mine.p4info.txtpb -o mine.json attach.p4
//
// Push it with your own controller, which stays primary. Then `flowcube p4 attach`, or the agent, reads it.

#include <core.p4>
#include <v1model.p4>

#include "jobs.p4"  // 1. Include the generated jobs.

header ethernet_h {
    bit<96> addresses;
    bit<16> ether_type;
}

header ipv4_h {
    bit<4>  version;
    bit<4>  ihl;
    bit<8>  tos;
    bit<16> total_length;
    bit<19> identification_and_flags;
    bit<13> fragment_offset;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header ports_h {
    bit<16> src;
    bit<16> dst;
}

struct headers_t {
    ethernet_h ethernet;
    ipv4_h     ipv4;
    ports_h    ports;
}

struct metadata_t { }

parser MyParser(packet_in pkt, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    state start {
        pkt.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            0x0800:  ipv4;
            default: accept;
        }
    }

    state ipv4 {
        pkt.extract(hdr.ipv4);
        transition select(hdr.ipv4.ihl, hdr.ipv4.fragment_offset, hdr.ipv4.protocol) {
            (5, 0, 6):  ports;
            (5, 0, 17): ports;
            default:    accept;
        }
    }

    state ports {
        pkt.extract(hdr.ports);
        transition accept;
    }
}

control MyIngress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    MeasureJobs() jobs;  // 2. Instantiate them, in ingress.

    action drop() { mark_to_drop(standard); }
    action send(bit<9> port) { standard.egress_spec = port; }

    table patch_panel {
        key = { standard.ingress_port: exact @name("port"); }
        actions = { send; drop; }
        default_action = drop();
    }

    apply {
        patch_panel.apply();

        // 3. Describe the packet. What this parser does not look into may be IP, and so widens the upper bounds.
        fc_packet_t packet = {FC_TOO_MANY_HEADERS, 0, 0, 0, 0, 0, 0, 0, 0, standard.packet_length, 0, 0};
        if (hdr.ipv4.isValid() && hdr.ipv4.ihl == 5) {
            packet.skipped = FC_KEYED;
            packet.src_ip = fc_ipv4(hdr.ipv4.src);
            packet.dst_ip = fc_ipv4(hdr.ipv4.dst);
            packet.protocol = hdr.ipv4.protocol;
            packet.packet_size = (bit<32>)hdr.ipv4.total_length;
            packet.in_interface = (bit<32>)standard.ingress_port;
        }
        if (hdr.ports.isValid()) {
            packet.src_port = hdr.ports.src;
            packet.dst_port = hdr.ports.dst;
        }

        jobs.apply(packet, standard.ingress_global_timestamp);  // 4. Count it.
    }
}

control MyEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply { }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control MyDeparser(packet_out pkt, in headers_t hdr) {
    apply { pkt.emit(hdr); }
}

V1Switch(MyParser(), NoChecksum(), MyIngress(), MyEgress(), NoChecksum(), MyDeparser()) main;
