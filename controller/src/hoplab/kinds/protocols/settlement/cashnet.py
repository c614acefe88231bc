"""CASHnet: nodes keep their own accounts, which are checked here against what they counted."""

from hoplab.kinds.protocols.settlement.base import Session, Settlement, SettlementInput
from hoplab.model.results.packet_path import Ledger, WalletResult
from hoplab.model.wire.counters import Wallet


def settle(
    inputs: SettlementInput, credit: int, gateway: str | None, *, free_local: bool
) -> Ledger:
    def is_accounted(session: Session) -> bool:
        return not free_local or gateway in (session.source, session.destination)

    ledger, wallets = Settlement(inputs), dict(inputs.claims_of(Wallet))
    for role in (role for role in inputs.roles if role not in inputs.wired):
        if not (wallet := wallets.get(role)):
            ledger.require(False, f"{role} handed in no accounts")
            continue
        ledger.charge(role, wallet.paid_packets, wallet.paid)
        ledger.reward(role, wallet.earned_packets, wallet.earned)
        ledger.accounts[role].wallet = WalletResult.model_validate(dict(wallet))

        counted = inputs.counted(role, is_accounted, unsent=True)
        due = 0 if role == gateway else counted["sent"] + counted["delivered"]
        mismatch = f"{role} paid for {wallet.paid_packets:,} packets and owes for {due:,}"
        ledger.require(wallet.paid_packets == due, mismatch)
        held = wallet.traffic_credits + wallet.helper_credits
        left = credit + wallet.bought + wallet.earned - wallet.paid
        ledger.require(held == left, f"{role} holds {held:,} credits and should hold {left:,}")
    return ledger.close()
