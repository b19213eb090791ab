"""Seeds for sketches whose state others can read."""

import hashlib


def derived_seed(seed: int, purpose: str) -> int:
    """48 bits, which fit a switch's cell. They give away neither `seed` nor the one for another purpose."""
    return int.from_bytes(hashlib.blake2b(seed.to_bytes(8), digest_size=6, person=purpose.encode()).digest())
