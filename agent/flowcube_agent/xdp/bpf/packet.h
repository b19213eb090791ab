/* Reads the common frames: Ethernet, up to two VLAN tags, IPv4 without options or IPv6 without extension headers.
 * For those it gives what flowcube_agent/parser.py gives. Every other frame is left to that parser. */
#pragma once

#include <stdbool.h>
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define UNROLLED _Pragma("unroll")

#define MAX_TAGS 2
#define IPV4_MAPPED 0xFFFF00000000ULL
#define FRAGMENT_OFFSET 0x1FFF
#define TCP_FLAGS_AT 13

/* A 128-bit number. IPv4 addresses are IPv4-mapped. */
struct wide {
	__u64 high, low;
};

/* The key fields have their names from flowcube_intents/keys.py, and are in host order. */
struct packet {
	struct wide src_ip, dst_ip;
	__u64 time; /* CLOCK_MONOTONIC_COARSE */
	__u32 cpu, packet_size, in_interface;
	__u16 src_port, dst_port, vlan;
	__u8 protocol, dscp, tcp_flags;
	bool dropped; /* Nobody will parse it. Only time, cpu and packet_size, the whole frame's, are set. */
};

INLINE bool is_tag(__be16 kind)
{
	return kind == bpf_htons(ETH_P_8021Q) || kind == bpf_htons(ETH_P_8021AD) || kind == bpf_htons(ETH_P_QINQ1);
}

INLINE bool is_extension(__u8 protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_FRAGMENT ||
	       protocol == IPPROTO_AH || protocol == IPPROTO_DSTOPTS;
}

INLINE struct wide read_wide(const void *at)
{
	const __be64 *halves = at;
	return (struct wide){ bpf_be64_to_cpu(halves[0]), bpf_be64_to_cpu(halves[1]) };
}

/* `declared` is the length that the IP header gives its payload. Anything after that is the link's padding. */
INLINE bool read_ports(void *at, void *end, __u32 declared, struct packet *packet)
{
	if (packet->protocol == IPPROTO_TCP) {
		if (declared <= TCP_FLAGS_AT || at + TCP_FLAGS_AT + 1 > end)
			return false;
		packet->tcp_flags = ((__u8 *)at)[TCP_FLAGS_AT];
	} else if (packet->protocol != IPPROTO_UDP && packet->protocol != IPPROTO_SCTP) {
		return true;
	}
	__be16 *ports = at;
	if (declared < 4 || at + 4 > end)
		return false;
	packet->src_port = bpf_ntohs(ports[0]);
	packet->dst_port = bpf_ntohs(ports[1]);
	return true;
}

INLINE bool read_ipv4(struct iphdr *ip, void *end, struct packet *packet)
{
	if ((void *)(ip + 1) > end || ip->version != 4 || ip->ihl != sizeof *ip / 4)
		return false;
	__u32 length = bpf_ntohs(ip->tot_len);
	if (length < sizeof *ip)
		return false;
	packet->src_ip.low = IPV4_MAPPED | bpf_ntohl(ip->saddr);
	packet->dst_ip.low = IPV4_MAPPED | bpf_ntohl(ip->daddr);
	packet->packet_size = length;
	packet->protocol = ip->protocol;
	packet->dscp = ip->tos >> 2;
	if (ip->frag_off & bpf_htons(FRAGMENT_OFFSET))
		return true;
	return read_ports(ip + 1, end, length - sizeof *ip, packet);
}

INLINE bool read_ipv6(struct ipv6hdr *ip, void *end, struct packet *packet)
{
	if ((void *)(ip + 1) > end || ip->version != 6 || !ip->payload_len || is_extension(ip->nexthdr))
		return false;
	__u32 payload = bpf_ntohs(ip->payload_len);
	packet->src_ip = read_wide(&ip->saddr);
	packet->dst_ip = read_wide(&ip->daddr);
	packet->packet_size = sizeof *ip + payload;
	packet->protocol = ip->nexthdr;
	packet->dscp = ip->priority << 2 | ip->flow_lbl[0] >> 6;
	return read_ports(ip + 1, end, payload, packet);
}

/* Fills a zeroed `packet`. False if the frame is not a common one. */
INLINE bool parse(const struct xdp_md *frame, struct packet *packet)
{
	void *end = (void *)(long)frame->data_end;
	__be16 *kind = (void *)(long)frame->data + 2 * ETH_ALEN;
	if ((void *)(kind + 1) > end)
		return false;
	UNROLLED for (int tag = 0; tag < MAX_TAGS; tag++) {
		if (!is_tag(*kind))
			break;
		if ((void *)(kind + 3) > end)
			return false;
		packet->vlan = packet->vlan ?: bpf_ntohs(kind[1]) & 0xFFF;
		kind += 2;
	}
	if (*kind == bpf_htons(ETH_P_IP))
		return read_ipv4((void *)(kind + 1), end, packet);
	return *kind == bpf_htons(ETH_P_IPV6) && read_ipv6((void *)(kind + 1), end, packet);
}
