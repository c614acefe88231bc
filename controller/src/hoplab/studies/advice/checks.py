"""The experiment that would check a ranking."""

from typing import Any

from hoplab.errors import BadInput
from hoplab.studies.advice.question import Question, Ranking
from hoplab.studies.advice.rankings import CONTRACT_STEPS, MOST_PARTIES

Keys = dict[str, Any]
_COMPARED = 3
_MOST_MEMBERS = 100


def _roles(count: int) -> list[str]:
    return [f"n{number}" for number in range(count)]


def _signatures(question: Question, ranking: Ranking) -> tuple[list[str], Keys]:
    roles, gap = (
        _roles(max(question.hops) + 1),
        f"{max(round(1e6 / question.packets_per_second), 100)}us",
    )
    signed = [{"type": "scp", "signature": option.scheme} for option in ranking.fit[:_COMPARED]]
    probes = {"type": "rtt", "from": roles[0], "interval": gap, "timeout": "1min"}
    return roles, {
        "topology": {"chain": roles},
        "protocol": "$protocol",
        "measure": [probes | {"to": roles[hops]} for hops in sorted(set(question.hops))],
        "sweep": {"protocol": [{"type": "pass"}, *signed]},
    }


def _group(question: Question, ranking: Ranking) -> tuple[list[str], Keys]:
    roles, names = _roles(min(question.group, _MOST_MEMBERS)), [o.name.split() for o in ranking.fit]
    step = {"type": "group_key", "scheme": "$scheme", "members": roles, "level": int(names[0][1])}
    return roles, {
        "topology": {"full": roles},
        "medium": {"type": "802.11b", "burst": "low"},
        "measure": [step | ({"leave": roles[0]} if roles[2:] else {})],
        "sweep": {"scheme": [scheme for scheme, _ in names]},
    }


def _keys(question: Question, ranking: Ranking) -> tuple[list[str], Keys]:
    roles = _roles(round(sum(question.hops) / len(question.hops)) + 2)
    ends = {"from": roles[1], "to": roles[0], "authority": roles[-1]}
    return roles, {
        "topology": {"chain": roles},
        "medium": {"type": "wins"},
        "measure": [{"type": "key_establishment", "scheme": "$scheme", **ends}],
        "sweep": {"scheme": [option.name for option in ranking.fit]},
    }


def _contract(question: Question, ranking: Ranking) -> tuple[list[str], Keys]:
    roles = _roles(min(question.group, MOST_PARTIES))
    common = {
        "type": "contract",
        "parties": roles,
        "prolongations": CONTRACT_STEPS,
        "timeout": "2h",
    }
    names = [option.name.split() for option in ranking.fit[:_COMPARED]]
    return roles, {
        "topology": {"full": roles},
        "medium": {"type": "bluetooth", "delay": "290ms"},
        "measure": [
            common | {"signature": n[0], "schedule": n[1], "piggyback": len(n) > 2} for n in names
        ],
    }


def experiment(question: Question, ranking: Ranking, device: str) -> Keys:
    """`device` is what `emulate` gets. Where it lacks the times, nodes run at their own speed."""
    timed = [
        option for option in ranking.options if option.meets_level and option.time_ms is not None
    ]
    ranking = ranking.model_copy(update={"options": timed}) if timed else ranking
    if not ranking.fit:
        raise BadInput(
            f"{question.device.name} has no scheme for {ranking.topic} at {question.level} bits. "
            "Lower --level."
        )
    write = {"signatures": _signatures, "group": _group, "keys": _keys, "contract": _contract}
    roles, keys = write[ranking.topic](question, ranking)
    nodes = {role: {"emulate": device} for role in roles} if timed else roles
    return {
        "name": f"check-{ranking.topic}",
        "description": f"{ranking.title}.",
        "nodes": nodes,
        **keys,
        "repeat": 3,
    }
