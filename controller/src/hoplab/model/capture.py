"""Packet capture."""

from typing import Annotated

from hoplab.model.section import Section, SomeRoles
from hoplab.model.units import SIZE, ByteCount


class Capture(Section):
    """Keeps the experiment's frames as one pcap file for each node and trial."""

    roles: SomeRoles | None = None
    """The roles that capture. Default: all."""
    snap: Annotated[ByteCount, SIZE.within("64", "65535")] = 256
    """Bytes kept of each frame."""

    def snap_at(self, role: str) -> int | None:
        return self.snap if self.roles is None or role in self.roles else None
