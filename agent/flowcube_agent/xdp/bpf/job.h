/* What a job's function is made of: its filter, its totals and the choice of its bank. */
#pragma once

#include "sketch.h"

#define SEARCH_STEPS 24

struct totals {
	__u64 packets, bytes;
};

/* One CPU's share of one job. Nothing interrupts an XDP program with another, so it needs no lock.
 * flowcube_agent/xdp/banks.py maps it into user space. */
struct lane {
	/* User space writes these. */
	__u64 since; /* when the job starts */
	__u64 closes[2]; /* when each bank's window ends */
	__u64 seed;
	/* The program writes these. */
	struct totals counted[2];
	struct totals dropped[2]; /* frames for user space that found its ring full */
	__u64 missed; /* packets that came while both banks were closed */
	__u64 cells[] __attribute__((aligned(64))); /* of one bank, then of the other */
};

/* User space makes the map, with a lane for each CPU, and keeps it from one program to the next. */
#define LANES(name)                               \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
	} name SEC(".maps")

/* Where the ranges of all conditions start and stop. */
extern const struct wide edges[EDGES];

/* A value is in a range if an odd number of the condition's edges are not above it.
 * A global function is verified once, for any arguments, and not for every path of every search. */
__noinline int within(__u64 first, __u64 count, __u64 high, __u64 low)
{
	__u64 passed = first;
	for (int step = 0; step < SEARCH_STEPS && count; step++) {
		__u64 half = count / 2, middle = passed + half;
		if (middle >= EDGES)
			break;
		const struct wide *edge = &edges[middle];
		if (edge->high < high || (edge->high == high && edge->low <= low))
			passed += count - half;
		count = half;
	}
	return (passed - first) & 1;
}

/* Adds a packet to the totals of the open bank that closes first, and gives that bank's cells if it belongs in them.
 * So the clock flips the banks, and user space reopens a closed one by writing a single word. */
INLINE __u64 *enter(void *lanes, __u64 bank_cells, const struct packet *packet, __u64 *seed)
{
	struct lane *lane = bpf_map_lookup_elem(lanes, &packet->cpu);
	if (!lane || packet->time < lane->since)
		return NULL;
	const volatile __u64 *closes = lane->closes;
	/* A closed bank's time left wraps around to a huge number. */
	__u64 left[2] = { closes[0] - packet->time - 1, closes[1] - packet->time - 1 };
	if ((__s64)(left[0] & left[1]) < 0) {
		lane->missed++;
		return NULL;
	}
	__u64 bank = left[1] < left[0];
	if (packet->dropped) {
		/* A CPU without a lane shares that of the first. */
		__sync_fetch_and_add(&lane->dropped[bank].packets, 1);
		__sync_fetch_and_add(&lane->dropped[bank].bytes, packet->packet_size);
		return NULL;
	}
	lane->counted[bank].packets++;
	lane->counted[bank].bytes += packet->packet_size;
	*seed = lane->seed;
	return lane->cells + bank * bank_cells;
}
