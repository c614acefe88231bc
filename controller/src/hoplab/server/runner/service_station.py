"""The provider's service station: it exchanges and sells credit, and renews certificates."""

import time

from hoplab.engine.plan.build import issue_certificate
from hoplab.engine.plan.context import RunContext
from hoplab.experiment.experiment import Trial
from hoplab.model.wire.messages import Served, Visit


class ServiceStation:
    """For one trial."""

    def __init__(self, context: RunContext, trial: Trial) -> None:
        self._context, self._trial = context, trial
        self._last: dict[str, Served] = {}

    def serve(self, role: str, visit: Visit) -> Served:
        """A visit that is repeated gets the same answer."""
        if role not in self._last or self._last[role].number != visit.number:
            certificate = None
            if visit.renew:
                signed = issue_certificate(self._context, self._trial.point, role, int(time.time()))
                certificate = signed.signature + signed.payload.encode()
            self._last[role] = Served(
                run=visit.run,
                trial=visit.trial,
                number=visit.number,
                exchanged=visit.exchange,
                bought=visit.buy,
                certificate=certificate,
            )
        return self._last[role]
