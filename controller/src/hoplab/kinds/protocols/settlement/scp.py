"""SCP: a confirmation says how much came, and one packet's hash chain proves who carried it."""

import hmac
from collections import Counter

from hoplab.kinds.protocols.settlement.base import (
    IDENTITY_LENGTH,
    RefusedClaim,
    Session,
    Settlement,
    SettlementInput,
)
from hoplab.model.results.packet_path import Ledger
from hoplab.model.wire.counters import Confirmation

_LINK = 16
_COUNTS_AT = IDENTITY_LENGTH + _LINK
_ROUTE_AT = _COUNTS_AT + 16


def _link(secret: bytes, message: bytes) -> bytes:
    return hmac.digest(secret, message, "sha256")[:_LINK]


def _read(statement: bytes, inputs: SettlementInput) -> tuple[Session, tuple[str, ...], int]:
    """identity | chain 16 | packets u64 | bytes u64 | each relay u16 | the destination's tag 16"""
    body, tag = statement[:-_LINK], statement[-_LINK:]
    if len(body) < _ROUTE_AT or (len(body) - _ROUTE_AT) % 2:
        raise RefusedClaim("it is malformed")
    session = inputs.session_of(body[:IDENTITY_LENGTH])
    if tag != _link(inputs.secrets[session.destination], body):
        raise RefusedClaim("it is not the destination's")
    members = (int.from_bytes(body[at : at + 2]) for at in range(_ROUTE_AT, len(body), 2))
    relays = tuple(map(inputs.role, members))
    chain = body[:IDENTITY_LENGTH]
    for role in (session.source, *relays):
        chain = _link(inputs.secrets[role], chain)
    if chain != body[IDENTITY_LENGTH:_COUNTS_AT]:
        raise RefusedClaim("its hash chain does not match its route")
    return session, relays, int.from_bytes(body[_COUNTS_AT : _COUNTS_AT + 8])


def settle(inputs: SettlementInput, price: int, reward: int) -> Ledger:
    ledger = Settlement(inputs)
    confirmed: dict[tuple[Session, tuple[str, ...]], int] = {}
    for role, claim in inputs.claims_of(Confirmation):
        try:
            session, relays, packets = _read(claim.statement, inputs)
        except RefusedClaim as refusal:
            ledger.refuse(role, "confirmation", refusal)
            continue
        # Statements are cumulative, so handing one in twice earns nothing.
        confirmed[session, relays] = max(packets, confirmed.get((session, relays), 0))

    as_source, as_destination = Counter[str](), Counter[str]()
    for (session, relays), packets in confirmed.items():
        as_source[session.source] += packets
        as_destination[session.destination] += packets
        for relay in relays:
            ledger.reward(relay, packets, packets * reward)
    for role in inputs.roles:
        out, back, counted = (
            as_source[role],
            as_destination[role],
            inputs.counted(role, unsent=True),
        )
        ledger.charge(role, out + back, (out + back) * price)
        sent, came = counted["sent"], counted["delivered"]
        ledger.require(out <= sent, f"{role} pays for sending {out:,} packets and sent {sent:,}")
        ledger.require(back == came, f"{role} pays for receiving {back:,} packets and got {came:,}")
    return ledger.close()
