/* Elastic Sketch in its hardware form. It takes the same steps on the same cells as
 * flowcube_sketches/hardware_kernels.py, and hardware_shape.py says where the cells lie. */
#pragma once

#include "packet.h"

#define MIX 0x9E3779B97F4A7C15ULL
#define STAGE_SALT 0x100
#define LIGHT_SALT 0x200
#define EVICTION_SHIFT 3

/* No key has more words than this, and no shape more stages or rows. */
#define MOST 8
/* clang unrolls a loop before it inlines the function around it, and does so fully only if the end is a literal. */
#define EACH(i, count) UNROLLED for (int i = 0; i < MOST; i++) if (i < (count))

/* Always a constant, so that loops unroll and the verifier sees that every index is within the cells. */
struct shape {
	__u64 words, stages, buckets, light_rows, light_width, light_start;
};

/* The fields end to end as one number, lowest word first. */
struct key {
	__u64 word[MOST];
};

struct bucket {
	__u64 count; /* of the resident; 0 if there is none */
	__u64 passed; /* all weight that went on from here */
	__u64 prior; /* the same, when the resident came */
	__u64 word[];
};

/* Puts a value into a zeroed key, with its lowest bit at bit `at`. */
INLINE void put(struct key *key, int at, __u64 value)
{
	key->word[at / 64] |= value << at % 64;
	if (at % 64)
		key->word[at / 64 + 1] |= value >> (64 - at % 64);
}

INLINE __u64 leading_ones(int bits)
{
	return bits <= 0 ? 0 : bits >= 64 ? ~0ULL : ~0ULL << (64 - bits);
}

INLINE void put_address(struct key *key, int at, const struct wide *address, int ipv4_prefix, int ipv6_prefix)
{
	bool is_ipv4 = !address->high && (address->low & leading_ones(32)) == IPV4_MAPPED;
	put(key, at + 64, address->high & leading_ones(ipv6_prefix));
	put(key, at, address->low & (is_ipv4 ? leading_ones(32 + ipv4_prefix) : leading_ones(ipv6_prefix - 64)));
}

INLINE __u64 stir(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * MIX;
	return hash ^ hash >> 32;
}

INLINE __u64 hash_key(struct shape shape, __u64 seed, const struct key *key)
{
	EACH (i, shape.words)
		seed = stir(seed, key->word[i]);
	return seed;
}

/* A key's index, below `size`, in the table that has this salt. */
INLINE __u64 slot(__u64 hash, __u64 salt, __u64 size)
{
	return (stir(stir(hash, salt), 0) >> 32) * size >> 32;
}

INLINE bool holds(struct shape shape, const struct bucket *bucket, const struct key *key)
{
	EACH (i, shape.words)
		if (bucket->word[i] != key->word[i])
			return false;
	return true;
}

INLINE void swap_keys(struct shape shape, struct bucket *bucket, struct key *key)
{
	EACH (i, shape.words) {
		__u64 evicted = bucket->word[i];
		bucket->word[i] = key->word[i];
		key->word[i] = evicted;
	}
}

/* What loses a vote, or is evicted, moves on to the next stage and at last to the light part. */
INLINE void insert(struct shape shape, __u64 *cells, __u64 seed, struct key *key, __u64 weight)
{
	__u64 hash = hash_key(shape, seed, key);
	EACH (stage, shape.stages) {
		__u64 index = stage * shape.buckets + slot(hash, STAGE_SALT + stage, shape.buckets);
		struct bucket *bucket = (void *)cells + index * (sizeof *bucket + shape.words * sizeof *cells);
		__u64 count = bucket->count;
		if (!count) {
			bucket->count = weight;
			swap_keys(shape, bucket, key);
			return;
		}
		if (holds(shape, bucket, key)) {
			bucket->count = count + weight;
			return;
		}
		if ((bucket->passed - bucket->prior + weight) >> EVICTION_SHIFT < count) {
			bucket->passed += weight;
			continue;
		}
		bucket->prior = bucket->passed += count;
		bucket->count = weight;
		swap_keys(shape, bucket, key);
		weight = count;
		hash = hash_key(shape, seed, key);
	}
	EACH (row, shape.light_rows)
		cells[shape.light_start + row * shape.light_width + slot(hash, LIGHT_SALT + row, shape.light_width)] += weight;
}
