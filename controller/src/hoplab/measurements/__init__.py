"""The registry of measurements. No I/O.

Each file holds one type whole: its keys, the agents' tasks, its figures and its table columns.
"""

from hoplab.measurements.base import Measurement
from hoplab.measurements.bluetooth_rtt import BluetoothRtt
from hoplab.measurements.call import Call
from hoplab.measurements.command import Command
from hoplab.measurements.contract import Contract
from hoplab.measurements.crypto import Crypto
from hoplab.measurements.group_key import GroupKey
from hoplab.measurements.http import Http
from hoplab.measurements.key_establishment import KeyEstablishment
from hoplab.measurements.rtt import Rtt
from hoplab.measurements.survey import Survey
from hoplab.measurements.tcp import Tcp
from hoplab.measurements.timeline import Timeline
from hoplab.measurements.udp import Udp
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
