"""Claims that no honest agent makes."""

import hmac

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hoplab.engine.analysis.timing import bucket_start, times
from hoplab.kinds.protocols.settlement import scp, sprite
from hoplab.kinds.protocols.settlement.base import SettlementInput
from hoplab.model.wire.counters import Confirmation, Counters, Histogram, Receipt, SessionCounts

SECRETS = {role: role.encode() * 32 for role in "abcd"}
FIRST = bytes([0, 0, 2, 0, 0, 0, 3]) + bytes(6)


def inputs(passed=5, **claims):
    session = SessionCounts(source=0, destination=3, passed=passed, unsent=0)
    counters = Counters.model_construct(sessions=[session], cheats={})
    return SettlementInput(SECRETS, claims, {role: {2: counters} for role in SECRETS})


def confirmation(carried_by="bc", named=(1, 2), tagged_by="d", packets=5):
    chain = FIRST
    for role in "a" + carried_by:
        chain = hmac.digest(SECRETS[role], chain, "sha256")[:16]
    body = FIRST + chain + packets.to_bytes(8) + bytes(8) + b"".join(n.to_bytes(2) for n in named)
    return Confirmation(statement=body + hmac.digest(SECRETS[tagged_by], body, "sha256")[:16])


def earned(ledger):
    return [account.earned for account in ledger.accounts.values()]


def test_a_confirmation_pays_once_however_often_it_is_handed_in():
    ledger = scp.settle(inputs(c=[confirmation(), confirmation(packets=3), confirmation()]), 1, 1)
    assert (earned(ledger), ledger.balanced) == ([0, 5, 5, 0], True)


@pytest.mark.parametrize(
    ("claim", "why"),
    [
        (confirmation(carried_by="c"), "hash chain"),
        (confirmation(tagged_by="c"), "not the destination's"),
        (confirmation(named=(1, 9)), "outside the trial"),
        (Confirmation(statement=b"x"), "malformed"),
    ],
)
def test_a_false_confirmation_pays_nobody(claim, why):
    ledger = scp.settle(inputs(c=[claim]), 1, 1)
    assert (earned(ledger), ledger.balanced) == ([0, 0, 0, 0], False)
    assert why in next(iter(ledger.refused_claims))


def test_more_confirmed_than_forwarded_does_not_balance():
    ledger = scp.settle(inputs(c=[confirmation(packets=6)]), 1, 1)
    assert "b is rewarded for 6 packets and forwarded 5" in ledger.mismatches


def test_a_receipt_for_a_packet_that_never_came_is_refused():
    token = (
        Cipher(algorithms.AES(SECRETS["a"][:16]), modes.ECB()).encryptor().update(FIRST + bytes(3))
    )
    for bits, paid in ((0b01, 1), (0b11, 0)):
        received = bytes([bits]) + bytes(511)
        receipt = Receipt(first=FIRST, previous_hop=1, received=received, tokens=token)
        assert earned(sprite.settle(inputs(c=[receipt, receipt]), 1)) == [0, paid, 0, 0]


def test_histograms_have_the_agents_buckets():
    assert [bucket_start(bucket) for bucket in (0, 7, 15, 16, 17, 64)] == [0, 7, 15, 16, 18, 1024]
    found = times([Histogram(counts=[0] * 64 + [3], sum=3300, max=1150)] * 2)
    assert (found.count, found.mean_ms, found.median_ms) == pytest.approx((6, 0.0011, 0.001088))
