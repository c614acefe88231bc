"""The registry of measurements. No I/O.

Each file holds one type whole: its keys, the agents' tasks, and its figures.
"""

from collections.abc import Sequence

from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.benchmark.crypto import Crypto
from hoplab.kinds.measurements.bluetooth_rtt import BluetoothRtt
from hoplab.kinds.measurements.command import Command
from hoplab.kinds.measurements.multiparty.contract import Contract
from hoplab.kinds.measurements.multiparty.group_key import GroupKey
from hoplab.kinds.measurements.multiparty.key_establishment import KeyEstablishment
from hoplab.kinds.measurements.probing.call import Call
from hoplab.kinds.measurements.probing.rtt import Rtt
from hoplab.kinds.measurements.probing.timeline import Timeline
from hoplab.kinds.measurements.survey import Survey
from hoplab.kinds.measurements.traffic.http import Http
from hoplab.kinds.measurements.traffic.tcp import Tcp
from hoplab.kinds.measurements.traffic.udp import Udp
from hoplab.model.results.figures import Column, Figures
from hoplab.model.results.trial import MeasurementResult
from hoplab.util.registry import by_type

MEASUREMENTS: dict[str, type[Measurement]] = by_type(
    [
        Rtt,
        Tcp,
        Udp,
        Http,
        Call,
        Timeline,
        Command,
        BluetoothRtt,
        Crypto,
        Survey,
        Contract,
        GroupKey,
        KeyEstablishment,
    ]
)


def figures_of(result: MeasurementResult) -> Figures:
    """Empty for a type that only a newer controller knows."""
    kind = MEASUREMENTS.get(result.type)
    return (kind.figures if kind else Figures).model_validate(result.model_extra or {})


def columns_of(alike: Sequence[MeasurementResult]) -> tuple[Column, ...]:
    """For results of one type."""
    figures = [figures_of(result) for result in alike]
    return figures[0].columns(figures) if figures else ()
