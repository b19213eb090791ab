// The headers that the switch reads. Those it only steps over are kept as opaque bytes, and emitted unchanged.

#ifndef SWITCH_HEADERS_P4
#define SWITCH_HEADERS_P4

#include "flowcube/packet.p4"
#include "flowcube/probe.p4"

#define MAX_TAGS 8
#define MAX_LABELS 8
#define MAX_EXTENSIONS 8

header ethernet_h {
    bit<48> dst;
    bit<48> src;
    bit<16> ether_type;
}

header vn_tag_h {
    bit<32> interfaces;
    bit<16> ether_type;
}

header vlan_h {
    bit<4>  priority;
    bit<12> id;
    bit<16> ether_type;
}

header snap_h {
    bit<48> llc_and_vendor;
    bit<16> ether_type;
}

header mpls_h {
    bit<23> label;
    bit<1>  bottom;
    bit<8>  ttl;
}

header pppoe_h {
    bit<48> session;
    bit<16> protocol;
}

header ipv4_h {
    bit<4>  version;
    bit<4>  ihl;
    bit<6>  dscp;
    bit<2>  ecn;
    bit<16> total_length;
    bit<16> identification;
    bit<3>  flags;
    bit<13> fragment_offset;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

header ipv4_options_h {
    varbit<320> bytes;
}

header ipv6_h {
    bit<4>   version;
    bit<6>   dscp;
    bit<22>  flow;
    bit<16>  payload_length;
    bit<8>   next_header;
    bit<8>   hop_limit;
    bit<128> src;
    bit<128> dst;
}

// The first eight bytes of any IPv6 extension header.
header extension_h {
    bit<8>  next_header;
    bit<8>  length;
    bit<16> first;   // a fragment's offset and flags, or an option's type and length
    bit<32> second;  // the jumbo option's payload length
}

header extension_rest_h {
    varbit<16320> bytes;
}

header ports_h {
    bit<16> src;
    bit<16> dst;
}

header tcp_h {
    bit<72> numbers;
    bit<8>  flags;
}

struct headers_t {
    fc_probe_h                       probe;
    fc_block_h                       block;
    ethernet_h                       ethernet;
    vn_tag_h                         vn_tag;
    vlan_h[MAX_TAGS]                 vlan;
    snap_h                           snap;
    pppoe_h                          pppoe;
    mpls_h[MAX_LABELS]               mpls;
    ipv4_h                           ipv4;
    ipv4_options_h                   ipv4_options;
    ipv6_h                           ipv6;
    extension_h[MAX_EXTENSIONS]      extension;
    extension_rest_h[MAX_EXTENSIONS] extension_rest;
    ports_h                          ports;
    tcp_h                            tcp;
}

struct metadata_t {
    fc_packet_t packet;
    bit<32>     link_bytes;    // before the IP header
    bit<32>     header_bytes;  // of the IP header, with its options or extensions
}

#endif
