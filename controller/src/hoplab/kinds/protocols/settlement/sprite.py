"""Sprite: a relay is paid for what the next node has a receipt for, and the sender pays."""

from collections import Counter, defaultdict

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hoplab.kinds.protocols.settlement.base import (
    RefusedClaim,
    Session,
    Settlement,
    SettlementInput,
)
from hoplab.model.results.packet_path import Ledger
from hoplab.model.wire.counters import Receipt

_WINDOW = 4096


def _check(receipt: Receipt, inputs: SettlementInput) -> Session:
    """A packet's token is its identity, padded with zeros and encrypted by the source."""
    session, start = inputs.session_of(receipt.first), int.from_bytes(receipt.first[7:])
    if len(receipt.received) * 8 != _WINDOW or start % _WINDOW:
        raise RefusedClaim("it is malformed")
    bits = np.unpackbits(np.frombuffer(receipt.received, np.uint8), bitorder="little")
    numbers = (np.flatnonzero(bits) + start).astype(">u8")
    blocks = np.zeros((len(numbers), 16), np.uint8)
    blocks[:, :7] = list(receipt.first[:7])
    blocks[:, 7:13] = numbers.view(np.uint8).reshape(-1, 8)[:, 2:]
    cipher = Cipher(algorithms.AES(inputs.secrets[session.source][:16]), modes.ECB())
    tokens = np.frombuffer(cipher.encryptor().update(blocks.tobytes()), np.uint8).reshape(-1, 16)
    if np.bitwise_xor.reduce(tokens).tobytes() != receipt.tokens:
        raise RefusedClaim("its tokens are not the source's")
    return session


def settle(inputs: SettlementInput, reward: int) -> Ledger:
    ledger, receipted = Settlement(inputs), Counter[str]()
    # By source and window, then by relay: a bit for each packet, so that each is paid once.
    proven: dict[tuple[str, bytes], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for role, receipt in inputs.claims_of(Receipt):
        try:
            session, previous = _check(receipt, inputs), inputs.role(receipt.previous_hop)
            if previous == role:
                raise RefusedClaim("it names its own sender as the previous hop")
        except RefusedClaim as refusal:
            ledger.refuse(role, "receipt", refusal)
            continue
        packets = int.from_bytes(receipt.received)
        receipted[role] += packets.bit_count()
        if previous != session.source:
            proven[session.source, receipt.first][previous] |= packets

    for (source, _), relays in proven.items():
        carried, credits = 0, 0
        for relay, packets in relays.items():
            ledger.reward(relay, packets.bit_count(), packets.bit_count() * reward)
            carried, credits = carried | packets, credits + packets.bit_count() * reward
        ledger.charge(source, carried.bit_count(), credits)
    for role in inputs.roles:
        counted, steps = inputs.counted(role, unsent=True), inputs.counters[role].values()
        withheld = sum(step.cheats["drop"].injected for step in steps if "drop" in step.cheats)
        accepted, held = counted["forwarded"] + counted["delivered"] + withheld, receipted[role]
        mismatch = f"{role} has valid receipts for {held:,} packets and accepted {accepted:,}"
        ledger.require(held == accepted, mismatch)
        paid, sent = ledger.accounts[role].packets_paid, counted["sent"]
        ledger.require(paid <= sent, f"{role} pays for {paid:,} packets and sent {sent:,}")
    return ledger.close()
