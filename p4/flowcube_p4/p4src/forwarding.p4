// Route by destination prefix, else switch by destination MAC address, else flood.

#ifndef SWITCH_FORWARDING_P4
#define SWITCH_FORWARDING_P4

#include "headers.p4"

const bit<16> FLOOD_GROUP = 1;

// The ids are fixed, so that entries read from one pipeline can be written to the next.
control Forward(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    @id(1) action send(bit<9> port) {
        standard.egress_spec = port;
        meta.packet.out_interface = (bit<32>)port;
    }

    @id(2) action route(bit<9> port, bit<48> next_hop) {
        hdr.ethernet.src = hdr.ethernet.dst;
        hdr.ethernet.dst = next_hop;
        standard.egress_spec = port;
        meta.packet.out_interface = (bit<32>)port;
    }

    @id(3) action flood() {
        standard.mcast_grp = FLOOD_GROUP;
    }

    @id(1) table ipv4_routes {
        key = { hdr.ipv4.dst: lpm @name("destination"); }
        actions = { route; }
        size = 65536;
    }

    @id(2) table ipv6_routes {
        key = { hdr.ipv6.dst: lpm @name("destination"); }
        actions = { route; }
        size = 65536;
    }

    @id(3) table macs {
        key = { hdr.ethernet.dst: exact @name("destination"); }
        actions = { send; flood; }
        const default_action = flood();
        size = 65536;
    }

    apply {
        bool routed = false;
        bool expired = false;
        bool plain_ip = meta.packet.skipped != FC_MALFORMED && !hdr.mpls[0].isValid() && !hdr.pppoe.isValid();

        if (plain_ip && hdr.ipv4.isValid()) {
            if (ipv4_routes.apply().hit) {
                routed = true;
                expired = hdr.ipv4.ttl <= 1;
                hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
                // RFC 1624: adjust the checksum, so that a header which came in damaged stays recognisably so.
                bit<17> sum = (bit<17>)(~hdr.ipv4.checksum) + 0xfeff;
                hdr.ipv4.checksum = ~(sum[15:0] + (bit<16>)sum[16:16]);
            }
        } else if (plain_ip && hdr.ipv6.isValid()) {
            if (ipv6_routes.apply().hit) {
                routed = true;
                expired = hdr.ipv6.hop_limit <= 1;
                hdr.ipv6.hop_limit = hdr.ipv6.hop_limit - 1;
            }
        }

        if (expired || !hdr.ethernet.isValid()) {
            mark_to_drop(standard);
            meta.packet.out_interface = 0;
        } else if (!routed) {
            macs.apply();
        }
    }
}

#endif
