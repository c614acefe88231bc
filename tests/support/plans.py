"""Plans for nodes that exist only as what they would report."""

from hoplab.engine.plan.build import build_plans
from hoplab.engine.plan.context import RunContext
from hoplab.engine.plan.schedule import with_schedule
from hoplab.model.wire.messages import Link, Ready

PRIVILEGED = frozenset({"relay", "filter", "tun", "iperf3"})


def plans_of(experiment, *, abilities=None, manages=(), following=None):
    def ready(number, role):
        mac, address = f"02:00:00:00:00:{number:02x}", f"192.0.2.{number}"
        link = Link(interface="wlan0", mac=mac, mtu=1500, address=address, manages=role in manages)
        return Ready(run="r", link=link, keys=[], adapters=[f"00:aa:00:00:00:{number:02x}"])

    context = RunContext(
        run="r",
        seed=1,
        nodes={role: ready(number, role) for number, role in enumerate(experiment.nodes, 1)},
        certify=None,
        devices={},
        abilities=dict.fromkeys(experiment.nodes, PRIVILEGED) | (abilities or {}),
        virtual=False,
        metering=None,
    )
    return build_plans(context, with_schedule(context, experiment.trials(1)[0]), 0, {}, following)
