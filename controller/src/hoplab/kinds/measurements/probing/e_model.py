"""The E-model of ITU-T G.107, for G.711 with loss concealment and default values otherwise."""

_CLEAR_LINE = 93.2
# ITU-T G.113, appendix I.
_LOSS_ROBUSTNESS = 25.1


def rating(delay_ms: float, loss: float) -> float:
    """R, from the delay from mouth to ear and the share of packets lost at random.

    The delay's part is Cole and Rosenbluth's fit, from "Voice over IP Performance Monitoring".
    """
    by_delay = 0.024 * delay_ms + 0.11 * max(delay_ms - 177.3, 0)
    by_loss = 95 * (100 * loss) / (100 * loss + _LOSS_ROBUSTNESS)
    return max(_CLEAR_LINE - by_delay - by_loss, 0)


def opinion(r: float) -> float:
    """The mean opinion score of G.107, annex B."""
    return max(1 + 0.035 * r + 7e-6 * r * (r - 60) * (100 - r), 1)
