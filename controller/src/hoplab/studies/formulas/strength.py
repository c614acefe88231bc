"""How strong a scheme is, in the bits of a symmetric key."""

import math

from hoplab.kinds.measurements.benchmark.operations import key_bits

ENOUGH_TODAY = 112
"""The least that NIST SP 800-57 Part 1 accepts."""
_BY_MODULUS = {15360: 256, 7680: 192, 3072: 128, 2048: 112, 1024: 80}
_BY_NAME = {"ml-dsa-65": 192, "ml-kem-768": 192, "ml-kem-1024": 256}


def strength(scheme: str) -> int:
    family, bits = scheme.split("-")[0], key_bits(scheme)
    if family in ("ecdsa", "ecdh"):
        return min(bits // 2, 256)
    if family not in ("rsa", "dh"):
        return _BY_NAME.get(scheme, 128)
    if bits >= min(_BY_MODULUS):
        return next(level for least, level in _BY_MODULUS.items() if bits >= least)
    # The work of the number field sieve, as FIPS 140's guidance estimates it.
    size = bits * math.log(2)
    return round((1.923 * math.cbrt(size * math.log(size) ** 2) - 4.69) / math.log(2))
