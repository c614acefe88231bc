"""Wang, Ramamurthy and Zou, "The Performance of Elliptic Curve Based Group Diffie-Hellman Protocols
for Secure Group Communication over Ad Hoc Networks". Sizes are in bits."""

import math

from hoplab.kinds.measurements.benchmark.operations import key_bits
from hoplab.model.schemes import LEVELS

RATE, FRAME_ERRORS = 11e6, 0.087
_PER_MESSAGE, _PER_TREE_NODE = 192, 24


def element_bits(scheme: str, level: int) -> int:
    width = math.ceil(level / 8) * 8
    return {"gecdh": 2 * width + 8, "tgecdh": width}.get(scheme) or key_bits(LEVELS[level][0])


def _height(members: int) -> int:
    return (members - 1).bit_length()


def forming_bits(scheme: str, level: int, members: int) -> int:
    """The tree's is the paper's sum over joins. Its closed form has a slip."""
    size = element_bits(scheme, level)
    if not scheme.startswith("t"):
        return ((members + 3) * members // 2 - 3) * size + members * _PER_MESSAGE
    joins = range(2, members + 1)
    return sum(
        2 * _height(i) * size + (2 * i - 1) * _PER_TREE_NODE + 3 * _PER_MESSAGE for i in joins
    )


def leave_bits(scheme: str, level: int, members: int) -> int:
    if not scheme.startswith("t"):
        return forming_bits(scheme, level, members - 1)
    return _height(members) * element_bits(scheme, level) + _PER_MESSAGE


def seconds(bits: int) -> float:
    """Equation 4."""
    return bits / RATE / (1 - FRAME_ERRORS)


def multiplications_in_turn(scheme: str, members: int) -> int:
    """Those that follow one another while a group forms. This is our count, not the paper's."""
    if not scheme.startswith("t"):
        return members * (members + 1) // 2
    return sum(2 * _height(i) - 1 for i in range(2, members + 1))
