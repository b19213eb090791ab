// What a job knows about a packet. A pipeline fills this in from its own headers.

#ifndef FLOWCUBE_PACKET_P4
#define FLOWCUBE_PACKET_P4

// Why a frame has no key.
const bit<8> FC_KEYED = 0;
const bit<8> FC_NOT_IP = 1;
const bit<8> FC_MALFORMED = 2;
// A frame of these two kinds may hold a sound IP packet, so it widens upper bounds.
const bit<8> FC_CUT_SHORT = 3;
const bit<8> FC_TOO_MANY_HEADERS = 4;

struct fc_packet_t {
    bit<8>   skipped;        // FC_KEYED, or why not
    bit<128> src_ip;         // IPv4 through fc_ipv4()
    bit<128> dst_ip;
    bit<8>   protocol;       // the first header after IPv6's extension headers
    bit<16>  src_port;       // 0 but for TCP, UDP and SCTP, and 0 in later fragments
    bit<16>  dst_port;
    bit<16>  vlan;           // the outermost tag
    bit<8>   dscp;
    bit<8>   tcp_flags;
    bit<32>  packet_size;    // the IP packet's declared length; the frame's length if it is skipped
    bit<32>  in_interface;
    bit<32>  out_interface;  // 0 unless it leaves by exactly one port
}

// An IPv4 address as an IPv4-mapped IPv6 address.
bit<128> fc_ipv4(in bit<32> address) {
    return 96w0xffff ++ address;
}

// An address under the mask of its family.
bit<128> fc_prefix(in bit<128> address, in bit<32> ipv4_mask, in bit<128> ipv6_mask) {
    return address & (address[127:32] == 96w0xffff ? fc_ipv4(ipv4_mask) : ipv6_mask);
}

#endif
