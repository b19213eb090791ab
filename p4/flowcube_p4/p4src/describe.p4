// From parsed headers to what jobs see, by the same rules as flowcube's software parser.

#ifndef SWITCH_DESCRIBE_P4
#define SWITCH_DESCRIBE_P4

#include "headers.p4"

const bit<8>  NO_NEXT_HEADER = 59;
const bit<16> JUMBO_OPTION = 0xc204;  // its type and length

control Describe(in headers_t hdr, inout metadata_t meta, in standard_metadata_t standard) {
    apply {
        // Segmentation offload leaves the declared length 0. Then the frame's own length stands.
        bit<32> size = standard.packet_length - meta.link_bytes;

        if (hdr.ipv4.isValid()) {
            meta.packet.src_ip = fc_ipv4(hdr.ipv4.src);
            meta.packet.dst_ip = fc_ipv4(hdr.ipv4.dst);
            meta.packet.dscp = (bit<8>)hdr.ipv4.dscp;
            if (hdr.ipv4.total_length != 0) { size = (bit<32>)hdr.ipv4.total_length; }
            if (meta.header_bytes < 20 || meta.header_bytes > size) { meta.packet.skipped = FC_MALFORMED; }
        } else if (hdr.ipv6.isValid()) {
            meta.packet.src_ip = hdr.ipv6.src;
            meta.packet.dst_ip = hdr.ipv6.dst;
            meta.packet.dscp = (bit<8>)hdr.ipv6.dscp;
            if (hdr.ipv6.payload_length != 0 || hdr.ipv6.next_header == NO_NEXT_HEADER) {
                size = 40 + (bit<32>)hdr.ipv6.payload_length;
            } else if (hdr.ipv6.next_header == 0 && hdr.extension[0].isValid()
                       && hdr.extension[0].first == JUMBO_OPTION) {
                size = 40 |+| hdr.extension[0].second;
            }
        }

        // What lies past the declared length is the link's padding.
        if (hdr.ports.isValid() && meta.header_bytes + 4 <= size) {
            meta.packet.src_port = hdr.ports.src;
            meta.packet.dst_port = hdr.ports.dst;
        }
        if (hdr.tcp.isValid() && meta.header_bytes + 14 <= size) { meta.packet.tcp_flags = hdr.tcp.flags; }

        if (standard.parser_error == error.StackOutOfBounds) { meta.packet.skipped = FC_TOO_MANY_HEADERS; }
        meta.packet.packet_size = meta.packet.skipped == FC_KEYED ? size : standard.packet_length;
        meta.packet.in_interface = (bit<32>)standard.ingress_port;
    }
}

#endif
