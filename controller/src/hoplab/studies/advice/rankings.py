"""The four rankings, each with its working."""

from itertools import count, product
from statistics import fmean

from hoplab.kinds.measurements.multiparty.group_key import SCHEMES, group_of
from hoplab.model.schemes import LEVELS
from hoplab.studies.advice.question import Advice, Option, Question, Ranking, ranked
from hoplab.studies.formulas import contracts, establishment, groups, signatures

MOST_PARTIES, CONTRACT_STEPS = 16, 10
_MOST_RELAYS = 254


def advise(question: Question) -> Advice:
    device, crossovers = question.device, _crossovers(question)
    firsts = {
        name: next(
            n.nodes for n in signatures.newcomers() if n.certificates[name] <= n.diffie_hellman
        )
        for name in signatures.CERTIFICATE_BYTES
    }
    shared = signatures.shared_keys(question.group, question.senders)
    packets = _signatures(question)
    packets.findings += [
        *(
            f"{signatures.EQUALLY_STRONG[curve]} is cheaper than {curve} from {_relays(relays)} on."
            for curve, relays in crossovers.items()
            if relays is not None
        ),
        f"{question.senders} senders among {question.group} nodes need "
        f"{question.senders} key pairs, or {shared:,} shared keys.",
        *(
            f"A newcomer's {name} certificate costs less than Diffie-Hellman with each node "
            f"from {row.nodes} nodes on "
            f"({row.certificates[name]:,} bytes against {row.diffie_hellman:,})."
            for name, nodes in firsts.items()
            for row in signatures.newcomers()
            if row.nodes == nodes
        ),
    ]
    borrowed = [f"{device.name} has no power figures, so energy is at the WINS node's."]
    return Advice(
        device=device.name,
        rankings=[packets, _group(question), _keys(question), _contract(question)],
        rsa_cheaper_from_relays=crossovers,
        key_pairs=question.senders,
        shared_keys=shared,
        certificates_cheaper_from_nodes=firsts,
        notes=["These are models, not measurements.", *borrowed * (not device.power)],
    )


def _relays(number: int) -> str:
    return f"{number} relay{'s' * (number != 1)}"


def _crossovers(question: Question) -> dict[str, int | None]:
    times = {name: (each.sign, each.verify) for name, each in question.device.signatures.items()}
    pairs = signatures.EQUALLY_STRONG.items()
    return {
        curve: signatures.crossover(times[rsa], times[curve])
        for curve, rsa in pairs
        if {curve, rsa} <= times.keys()
    }


def _signatures(question: Question) -> Ranking:
    hops, rate = fmean(question.hops), question.packets_per_second

    def option(scheme: str) -> Option:
        sign, verify = question.milliseconds(scheme).values()
        each = fmean(signatures.time_per_node(sign, verify, hop - 1) for hop in question.hops)
        size, load = signatures.signature_bytes(scheme), max(sign, verify) * rate / 1000
        return Option(
            name=scheme,
            scheme=scheme,
            time_ms=each,
            bytes=size,
            energy_mj=question.energy_mj(sign + hops * verify, hops * size),
            working=f"sign {sign:.3g} ms, verify {verify:.3g} ms; {load:.0%} of the busiest core"
            + ": too slow" * (load > 1),
        )

    return Ranking(
        topic="signatures",
        title=f"Signing each packet, over {hops:.3g} hops at {rate:g} packets/s",
        model="Time for each node is (sign + hops × verify) / (hops + 1), after Westhoff et al., "
        "as a mean over the route lengths. "
        "Energy is for one packet's signature on the whole route.",
        options=ranked(
            [option(name) for name in question.device.signatures if not name.startswith("slh")],
            question,
        ),
    )


def _group(question: Question) -> Ranking:
    members = question.group
    level = next((bits for bits in LEVELS if bits // 2 >= question.level), max(LEVELS))

    def option(scheme: str) -> Option:
        bits, leave = (
            groups.forming_bits(scheme, level, members),
            groups.leave_bits(scheme, level, members),
        )
        sending, steps = (
            groups.seconds(bits) * 1000,
            groups.multiplications_in_turn(scheme, members),
        )
        each = question.milliseconds(group_of(scheme, level)).get("multiply")
        computing = f"{steps:,} × {each:.3g} ms" if each else f"{steps:,} multiplications, untimed"
        return Option(
            name=f"{scheme} {level}",
            scheme=group_of(scheme, level),
            time_ms=each and sending + steps * each,
            bytes=bits / 8,
            energy_mj=each and question.energy_mj(steps * each, bits / 8),
            working=f"sending {sending:.3g} ms + {computing}; a leave sends {leave // 8:,} bytes",
        )

    return Ranking(
        topic="group",
        title=f"A key for a group of {members}",
        model="Bytes are Wang et al.'s, sent at 11 Mbit/s with 8.7% of frames lost. "
        "Time and energy add the multiplications that follow one another, and not those of the "
        "members that listen.",
        options=ranked([option(scheme) for scheme in SCHEMES], question),
    )


def _keys(question: Question) -> Ranking:
    def option(name: str, relays: int) -> Option:
        protocol, power = establishment.PROTOCOLS[name], question.power
        times, size = (
            question.milliseconds(protocol.scheme),
            protocol.bytes_on_air(relays, power.overhead),
        )
        timed = protocol.operations.keys() <= times.keys()
        computing = sum(n * times[op] for op, n in protocol.operations.items()) if timed else None
        counted = ", ".join(f"{n} {op}" for op, n in protocol.operations.items())
        return Option(
            name=name,
            scheme=protocol.scheme,
            time_ms=None if computing is None else computing + size * 8000 / power.rate,
            bytes=size,
            energy_mj=None if computing is None else question.energy_mj(computing, size),
            working=counted
            + ", untimed" * (not timed)
            + "; it authenticates nobody" * (name in ("ecdh", "ml-kem")),
        )

    relays, findings = round(fmean(question.hops)) - 1, []
    if (level := option("ecmqv", 0).energy_mj) and option("kerberos", 0).energy_mj:
        first = next(
            n for n in count() if n > _MOST_RELAYS or (option("kerberos", n).energy_mj or 0) > level
        )
        findings = [f"ECMQV takes less energy than Kerberos from {_relays(first)} on."] * (
            first <= _MOST_RELAYS
        )
    return Ranking(
        topic="keys",
        title=f"A key for two neighbours, with {_relays(relays)} to the authority",
        model="All parties' operations, and each message at sender and receiver, "
        "after Großschädl et al.",
        options=ranked([option(name, relays) for name in establishment.PROTOCOLS], question),
        findings=findings,
    )


def _contract(question: Question) -> Ranking:
    parties, trip = min(question.group, MOST_PARTIES), contracts.exchange_ms(question.device.name)

    def option(scheme: str, semi: bool, ring: bool) -> Option:
        sign, verify = question.milliseconds(scheme).values()
        form = {"semi_sequential": semi, "piggyback": ring}
        trips, step = (
            contracts.exchanges(parties, CONTRACT_STEPS, **form),
            contracts.step_time(sign, verify, parties, **form),
        )
        made = contracts.signatures(parties, CONTRACT_STEPS, semi_sequential=semi)
        size = made * (parties - 1) * signatures.signature_bytes(scheme)
        return Option(
            name=f"{scheme} {'semi-sequential' if semi else 'parallel'}" + " piggybacked" * ring,
            scheme=scheme,
            time_ms=CONTRACT_STEPS * step + trips * trip,
            bytes=size,
            energy_mj=question.energy_mj(made * (sign + (parties - 1) * verify), size),
            working=f"{CONTRACT_STEPS} × {step:.4g} ms + {trips} exchanges × {trip:.0f} ms",
        )

    forms = list(product((False, True), repeat=2))
    best = [
        ranked([option(name, *form) for form in forms], question)[0]
        for name in question.device.signatures
    ]
    return Ranking(
        topic="contract",
        title=f"A contract of {parties} parties in {CONTRACT_STEPS} steps, "
        "each scheme on its best schedule",
        model="Computing for each step and a Bluetooth round trip for each exchange, "
        "after Stini et al.",
        options=ranked(best, question),
    )
