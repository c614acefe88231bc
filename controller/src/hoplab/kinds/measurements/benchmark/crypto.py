from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hoplab.kinds.measurements.base import Measurement
from hoplab.kinds.measurements.benchmark.figures import CryptoFigures, Scenario
from hoplab.kinds.measurements.benchmark.operations import (
    MUCH_DRIFT,
    Operation,
    ratios_of,
)
from hoplab.kinds.measurements.data import StepData, Summary, TaskContext
from hoplab.kinds.measurements.interfaces import Traits
from hoplab.kinds.measurements.path import PathModel
from hoplab.model.schemes import CIPHER, GROUPS, KEMS, AnyScheme, Signing
from hoplab.model.section import Role, fold, one_of
from hoplab.model.statistics import distribution
from hoplab.model.units import DURATION, SECOND, SIZE, ByteCount, Nanoseconds, written
from hoplab.model.wire.abilities import CRYPTO, Ability
from hoplab.model.wire.base import U32, Facts, Task, Wire

HASHES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
Kind = Literal["signature", "group", "kem", "cipher", "hash"]
Size = Annotated[ByteCount, SIZE.within("1", "16MiB")]
_METRICS = ("sign_ms", "verify_ms")
_MOST_SAMPLES = 1_000_000


class BenchmarkItem(Wire):
    kind: Kind
    scheme: str
    hash: str
    size: U32
    prefix: str
    """The names of its metrics start with this."""


class CryptoFacts(Facts):
    on_battery: list[bool] = []
    """This and the next: at the start, and at the end."""
    radios_on: list[bool] = []
    busy_seconds: float | None = None
    virtual: bool = False


class CryptoTask(Task):
    type: Literal["crypto"] = "crypto"
    subjects: list[BenchmarkItem]
    count: U32
    keygen: bool
    load: bool

    facts = (CryptoFacts,)


def _kind(scheme: str) -> Kind:
    if scheme in GROUPS:
        return "group"
    return "kem" if scheme in KEMS else "cipher" if scheme == CIPHER else "signature"


class Crypto(Signing, Measurement):
    """How long one node takes for cryptography. Each iteration takes every scheme once."""

    type: Literal["crypto"] = "crypto"
    node: Role
    """The role whose node is timed."""
    schemes: Annotated[list[AnyScheme], Field(max_length=100)] = []
    """In place of `signature`: signatures, dh-BITS, ecdh-CURVE, ml-kem-SIZE, aes-128."""
    hashes: list[Annotated[str, one_of(*HASHES, what="hash")]] = []
    """Hashes to time by themselves."""
    sizes: Annotated[list[Size], Field(min_length=1, max_length=16)] = [64, 1024, 16384]
    """Bytes that each of those hashes is timed on."""
    size: Size = 64
    """Bytes of each message that is signed."""
    count: Annotated[int, Field(ge=1, le=100_000)] = 50
    """How often to time each operation."""
    keygen: bool = True
    """A new signing key in each iteration, or else one for all."""
    load: bool = False
    """Every core is kept busy meanwhile."""
    power: Annotated[str, one_of("mains", "battery", what="power")] | None = None
    """Runs only on a node with this power source."""
    radios: Annotated[str, one_of("on", "off", what="state")] | None = None
    """Runs only on a node that has some radio on, or all radios off."""
    timeout: Annotated[Nanoseconds, DURATION.within("1s", "12h")] = written("10min")
    """A slower node fails the trial. Its finished iterations are kept."""

    task_types = (CryptoTask,)
    traits = Traits(is_emulated=False, counts_bytes=False)
    method = "Node {node} timed {schemes} in {count} interleaved iterations."
    method_extras = {"load": (False, "A background load ran meanwhile.")}
    figures = CryptoFigures

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        prefixes = [subject.prefix for subject in self.subjects]
        if len(set(prefixes)) < len(prefixes):
            raise ValueError("a scheme, hash or size is listed twice. Keep one.")
        if 3 * len(prefixes) * self.count > _MOST_SAMPLES:
            raise ValueError(f"that is over {_MOST_SAMPLES:,} samples. Lower count.")
        if self.schemes and self.signature != "ed25519":
            raise ValueError("give signature or schemes, not both.")
        return self

    @property
    def subjects(self) -> list[BenchmarkItem]:
        def subject(kind: Kind, scheme: str, size: int, prefix: str) -> BenchmarkItem:
            return BenchmarkItem(kind=kind, scheme=scheme, hash=self.hash, size=size, prefix=prefix)

        listed = [subject(_kind(name), name, self.size, f"{name} ") for name in self.schemes]
        hashes = [
            subject("hash", h, size, f"{h} {size} ") for h in self.hashes for size in self.sizes
        ]
        return [*(listed or [subject("signature", self.signature, self.size, "")]), *hashes]

    @property
    def described(self) -> dict[str, Any]:
        names = dict.fromkeys(subject.scheme for subject in self.subjects)
        return super().described | {"schemes": ", ".join(names)}

    def abilities(self, role: str, *, on_path: bool, relayed: bool) -> set[Ability]:
        scenario = (self.power, self.radios and f"radios-{self.radios}")
        return {CRYPTO, *map(Ability, filter(None, scenario))} if role == self.node else set()

    def gives(self, figure: str) -> bool:
        return super().gives(figure) or fold(figure).startswith(("operations.", "ratios."))

    @property
    def paths(self) -> list[tuple[str, str]]:
        return []

    @property
    def expected_seconds(self) -> float:
        return 1

    def longest_seconds(self, path: PathModel) -> float:
        return self.timeout / SECOND

    def tasks(self, context: TaskContext) -> dict[str, Task]:
        task = CryptoTask(
            subjects=self.subjects, count=self.count, keygen=self.keygen, load=self.load
        )
        return {self.node: task}

    def summarise(self, step_data: Mapping[str, StepData]) -> Summary[CryptoFigures]:
        own = step_data[self.node]
        rows, facts = list(self._operations(own)), own.read(CryptoFacts)
        failures, scenario = sum(row.failures for row in rows), self._scenario(facts)
        figures = CryptoFigures(
            sign_ms=distribution(own.values("sign_ms")),
            verify_ms=distribution(own.values("verify_ms")),
            operations=rows,
            ratios=ratios_of(rows),
            failures=failures,
            scenario=scenario,
        )
        warnings = [f"{failures} operations failed"] * bool(failures)
        if drifted := dict.fromkeys(row.scheme for row in rows if row.drifted):
            how = f"by over {MUCH_DRIFT:.0%} from the first third to the last"
            warnings.append(f"times of {', '.join(drifted)} drifted {how}")
        error = None if any(row.ms.median is not None for row in rows) else "nothing was timed"
        for key, asked, found in (
            ("power", self.power, scenario.power),
            ("radios", self.radios, scenario.radios),
        ):
            if asked and found != asked:
                unmet = f"{key} was asked to be {asked}, but was {found}"
                # Virtual nodes stand in, whatever is asked of a node.
                warnings += [unmet] * facts.virtual
                error = error or (None if facts.virtual else unmet)
        return Summary(figures, warnings=warnings, error=error)

    def _operations(self, own: StepData) -> Iterator[Operation]:
        times: dict[str, list[float | None]] = defaultdict(list)
        for sample in own.samples:
            times[sample.metric].append(sample.value)
        # The meter cannot tell operations apart, so each gets the mean draw. A load would be in it.
        seconds = own.read(CryptoFacts).busy_seconds
        watts = (
            own.joules / seconds if own.joules is not None and seconds and not self.load else None
        )
        subjects = {subject.prefix: subject for subject in self.subjects}
        for metric, each in times.items():
            operation = metric.rpartition(" ")[2]
            subject = subjects[metric.removesuffix(operation)]
            size = subject.size if operation in ("hash_ms", *_METRICS) else None
            name = operation.removesuffix("_ms")
            yield Operation.of(
                each, watts, scheme=subject.scheme, operation=name, size=size, metric=metric
            )

    def _scenario(self, facts: CryptoFacts) -> Scenario:
        def state(seen: list[bool], if_so: str, if_not: str) -> str:
            if len(set(seen)) != 1:
                return "changing" if seen else "unknown"
            return if_so if seen[0] else if_not

        return Scenario(
            power=state(facts.on_battery, "battery", "mains"),
            radios=state(facts.radios_on, "on", "off"),
            load="loaded" if self.load else "idle",
        )
