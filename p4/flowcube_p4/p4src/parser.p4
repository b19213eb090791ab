// Parsing and deparsing. A frame that the parser gives up on is still forwarded whole: what was not extracted stays
// in the payload, and what was is emitted in the order in which it came.

#ifndef SWITCH_PARSER_P4
#define SWITCH_PARSER_P4

#include "headers.p4"

parser Parse(packet_in pkt, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    bit<16> ether_type;

    // Only the port tells a probe from traffic, so no frame from a data port can pass for one.
    state start {
        transition select(standard.ingress_port) {
            FC_CPU_PORT: probe;
            default:     ethernet;
        }
    }

    state probe {
        pkt.extract(hdr.probe);
        transition accept;
    }

    // A frame counts as cut short until a later state knows better.
    state ethernet {
        meta.packet.skipped = FC_CUT_SHORT;
        pkt.extract(hdr.ethernet);
        meta.link_bytes = 14;
        ether_type = hdr.ethernet.ether_type;
        transition select(ether_type) {
            0x8926:  vn_tag;
            default: link_payload;
        }
    }

    state vn_tag {
        pkt.extract(hdr.vn_tag);
        meta.link_bytes = meta.link_bytes + 6;
        ether_type = hdr.vn_tag.ether_type;
        transition link_payload;
    }

    state link_payload {
        transition select(ether_type) {
            0x0800:    ip;
            0x86dd:    ip;
            0x8100:    vlan;
            0x88a8:    vlan;
            0x9100:    vlan;
            0x8847:    mpls;
            0x8848:    mpls;
            0x8864:    pppoe;
            0x88e7:    too_many_headers;  // a backbone bridge's
            0x8926:    too_many_headers;
            0x6558:    too_many_headers;
            0x880b:    too_many_headers;
            0 .. 1500: snap;
            default:   not_ip;
        }
    }

    state vlan {
        pkt.extract(hdr.vlan.next);
        meta.link_bytes = meta.link_bytes + 4;
        // A tag with id 0 carries only a priority.
        if (meta.packet.vlan == 0) { meta.packet.vlan = (bit<16>)hdr.vlan.last.id; }
        ether_type = hdr.vlan.last.ether_type;
        transition link_payload;
    }

    state snap {
        meta.packet.skipped = FC_NOT_IP;
        pkt.extract(hdr.snap);
        meta.link_bytes = meta.link_bytes + 8;
        transition select(hdr.snap.llc_and_vendor & ~48w0xf8, hdr.snap.ether_type) {
            (0xaaaa03000000, 0x0800):            ip;
            (0xaaaa03000000, 0x86dd):            ip;
            (0xaaaa03000000, 0x8000 &&& 0xe000): too_many_headers;  // tags or labels
            default:                             accept;
        }
    }

    state pppoe {
        pkt.extract(hdr.pppoe);
        meta.link_bytes = meta.link_bytes + 8;
        transition select(hdr.pppoe.protocol) {
            0x0021:            ip;
            0x0057:            ip;
            0x0281:            mpls;
            0x0283:            mpls;
            0x0100 &&& 0x0100: too_many_headers;  // another framing of PPP
            default:           not_ip;
        }
    }

    state mpls {
        pkt.extract(hdr.mpls.next);
        meta.link_bytes = meta.link_bytes + 4;
        transition select(hdr.mpls.last.bottom) {
            0: mpls;
            1: mpls_payload;
        }
    }

    state mpls_payload {
        transition select(pkt.lookahead<bit<4>>()) {
            4:       ip;
            6:       ip;
            0:       too_many_headers;  // an Ethernet pseudowire
            default: not_ip;
        }
    }

    state ip {
        meta.packet.skipped = FC_MALFORMED;
        transition select(pkt.lookahead<bit<4>>()) {
            4:       ipv4;
            6:       ipv6;
            default: accept;
        }
    }

    state ipv4 {
        pkt.extract(hdr.ipv4);
        meta.packet.skipped = FC_KEYED;
        meta.packet.protocol = hdr.ipv4.protocol;
        meta.header_bytes = (bit<32>)hdr.ipv4.ihl << 2;
        transition select(hdr.ipv4.fragment_offset, hdr.ipv4.ihl) {
            (0, 5):       transport;
            (0, 6 .. 15): ipv4_options;
            default:      accept;
        }
    }

    state ipv4_options {
        pkt.extract(hdr.ipv4_options, (meta.header_bytes - 20) << 3);
        transition transport;
    }

    state ipv6 {
        pkt.extract(hdr.ipv6);
        meta.packet.skipped = FC_KEYED;
        meta.packet.protocol = hdr.ipv6.next_header;
        meta.header_bytes = 40;
        transition ipv6_payload;
    }

    state ipv6_payload {
        transition select(meta.packet.protocol) {
            0:       options;  // hop by hop
            43:      options;  // routing
            60:      options;  // destination
            44:      fragment;
            51:      authentication;
            default: transport;
        }
    }

#define EXTRACT_EXTENSION(rest_bytes)                                \
        pkt.extract(hdr.extension.next);                             \
        meta.packet.protocol = hdr.extension.last.next_header;       \
        meta.header_bytes = meta.header_bytes + 8 + (rest_bytes);    \
        pkt.extract(hdr.extension_rest.next, (rest_bytes) << 3);

    state options {
        EXTRACT_EXTENSION((bit<32>)hdr.extension.last.length << 3)
        transition ipv6_payload;
    }

    state authentication {
        EXTRACT_EXTENSION((bit<32>)hdr.extension.last.length << 2)
        transition ipv6_payload;
    }

    state fragment {
        EXTRACT_EXTENSION(32w0)
        transition select(hdr.extension.last.first) {
            0 &&& 0xfff8: ipv6_payload;
            default:      accept;  // a later fragment has no ports
        }
    }

    state transport {
        transition select(meta.packet.protocol) {
            6:       tcp;
            17:      ports;
            132:     ports;
            default: accept;
        }
    }

    state ports {
        pkt.extract(hdr.ports);
        transition accept;
    }

    state tcp {
        pkt.extract(hdr.ports);
        pkt.extract(hdr.tcp);
        transition accept;
    }

    state not_ip {
        meta.packet.skipped = FC_NOT_IP;
        transition accept;
    }

    state too_many_headers {
        meta.packet.skipped = FC_TOO_MANY_HEADERS;
        transition accept;
    }
}

control Deparse(packet_out pkt, in headers_t hdr) {
#define EMIT_EXTENSION(i) pkt.emit(hdr.extension[i]); pkt.emit(hdr.extension_rest[i]);

    apply {
        pkt.emit(hdr.probe);
        pkt.emit(hdr.block);
        pkt.emit(hdr.ethernet);
        pkt.emit(hdr.vn_tag);
        pkt.emit(hdr.vlan);
        pkt.emit(hdr.snap);
        pkt.emit(hdr.pppoe);
        pkt.emit(hdr.mpls);
        pkt.emit(hdr.ipv4);
        pkt.emit(hdr.ipv4_options);
        pkt.emit(hdr.ipv6);
        EMIT_EXTENSION(0) EMIT_EXTENSION(1) EMIT_EXTENSION(2) EMIT_EXTENSION(3)
        EMIT_EXTENSION(4) EMIT_EXTENSION(5) EMIT_EXTENSION(6) EMIT_EXTENSION(7)
        pkt.emit(hdr.ports);
        pkt.emit(hdr.tcp);
    }
}

#endif
