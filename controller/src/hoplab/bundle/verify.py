"""Checks a bundle: its digests, its signatures, and that its figures follow from its samples."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count, takewhile
from typing import IO, Any, TypeVar

from pydantic import ValidationError

from hoplab.analysis.accounts import Result
from hoplab.analysis.reports import Filed, Shelf
from hoplab.analysis.result import RunResult, TrialResult
from hoplab.analysis.summary import concluded
from hoplab.analysis.trial import judge, verdict, witnesses_of
from hoplab.bundle import archive, contents
from hoplab.bundle.archive import Archive, Manifest, Unreadable
from hoplab.bundle.contents import Contents
from hoplab.errors import HoplabError
from hoplab.spec.experiment import Experiment, Trial
from hoplab.trust.keys import is_signed
from hoplab.wire.base import BATCH_CONTEXT, CERTIFICATE_CONTEXT, Bytes, Signed, Sitting
from hoplab.wire.plan import Plan
from hoplab.wire.results import Batch

Value = TypeVar("Value")
_MOST_PROBLEMS = 100
# Later releases may word these differently.
_PROSE = ("error", "warnings", "message", "reason", "mismatches", "refused_claims", "label")
# Documents that parse can still contradict each other in any way.
_CONTRADICTION = (LookupError, ValueError, TypeError, ArithmeticError, AttributeError)


class Key(Result):
    owner: str
    signs: str
    public_key: Bytes
    fingerprint: str


class Verification(Result):
    verified: bool = False
    run: str | None = None
    name: str | None = None
    keys: list[Key] = []
    trials: int = 0
    """Those whose figures were recomputed."""
    batches: int = 0
    samples: int = 0
    certificates: int = 0
    problems: list[str] = []


def _key(owner: str, signs: str, key: bytes) -> Key:
    return Key(owner=owner, signs=signs, public_key=key, fingerprint=archive.digest(key)[:32])


def _deviations(stated: Any, computed: Any, path: str) -> Iterator[str]:
    """Fields that a later release has added are not compared."""
    if isinstance(stated, Mapping) and isinstance(computed, Mapping):
        for key, value in stated.items():
            if key not in _PROSE:
                yield from _deviations(value, computed.get(key), f"{path}.{key}")
    elif isinstance(stated, list) and isinstance(computed, list) and len(stated) == len(computed):
        for index, pair in enumerate(zip(stated, computed, strict=True)):
            yield from _deviations(pair[0], pair[1], f"{path}[{index}]")
    elif isinstance(stated, float) and isinstance(computed, float):
        if not math.isclose(stated, computed, rel_tol=1e-9, abs_tol=1e-12):
            yield f"{path} is {stated}, but the samples give {computed}"
    elif stated != computed:
        yield f"{path} is {str(stated)[:60]}, but the samples give {str(computed)[:60]}"


class _Verifier:
    def __init__(self, bundle: Archive) -> None:
        self._bundle, self.report = bundle, Verification()
        self._problems: dict[str, None] = {}
        self._piece = lru_cache(maxsize=2)(self._read_piece)

    def run(self) -> Contents | None:
        found = None
        if manifest := self._part(archive.MANIFEST, Manifest.model_validate_json):
            self._check_manifest(manifest)
            try:
                found = self._check_run(manifest)
            except _CONTRADICTION as error:
                self._problem(f"{contents.RESULT} contradicts itself: {str(error)[:200]}")
        self.report.problems = list(self._problems)[:_MOST_PROBLEMS]
        self.report.verified = not self._problems
        return found if self.report.verified else None

    def _problem(self, text: str) -> None:
        self._problems[text] = None

    def _part(self, name: str, parse: Callable[[bytes], Value]) -> Value | None:
        try:
            return parse(self._bundle.read(name))
        except Unreadable as why:
            self._problem(f"{name} {why}")
        except (ValidationError, UnicodeDecodeError):
            self._problem(f"{name} is malformed")
        return None

    def _check_manifest(self, manifest: Manifest) -> None:
        self.report.keys.append(_key("the controller", "the list of parts", manifest.key))
        signed = archive.CONTEXT + self._bundle.read(archive.MANIFEST)
        signature = self._part(archive.SIGNATURE, bytes)
        if signature is not None and not is_signed(manifest.key, signature, signed):
            self._problem(f"{archive.MANIFEST} was altered: the controller's signature fails")
        for name, listed in manifest.parts.items():
            if self._part(name, archive.digest) not in (None, listed):
                self._problem(f"{name} was altered")
        known = {archive.MANIFEST, archive.SIGNATURE, *manifest.parts}
        for name, copies in self._bundle.names.items():
            if name not in known or copies > 1:
                self._problem(f"{name} was added")

    def _check_run(self, manifest: Manifest) -> Contents | None:
        source = self._part(contents.SOURCE, bytes.decode)
        if not (run := self._part(contents.RESULT, RunResult.model_validate_json)):
            return None
        self.report.run, self.report.name = str(run.id), run.name
        if manifest.authority not in (None, manifest.key):
            self.report.keys.append(
                _key("the controller", "certificates", manifest.authority or b"")
            )
        for role, node in run.nodes.items():
            self.report.keys.append(
                _key(f"node {node.name}", f"the samples of {role}", node.public_key)
            )

        experiment = Experiment.model_validate(run.experiment)
        planned = {trial.index: trial for trial in experiment.trials(run.seed)}
        for stated in run.trials:
            plans = self._part(contents.plans_part(stated.index), contents.PLANS.validate_json)
            if plans is not None:
                self._check_certificates(stated.index, plans, manifest.authority or b"")
                opened = self._open_batches(run, stated, plans)
                # A trial that was cut short has no figures.
                if opened is not None and (
                    stated.nodes or stated.status == "succeeded" or stated.measurements
                ):
                    self._recompute(run, experiment, planned[stated.index], stated, plans, opened)
        self._check_conclusions(run)
        return Contents(run, source or "", self._plans, partial(self._batches, list(run.nodes)))

    def _plans(self, trial: int) -> dict[str, Plan]:
        return contents.PLANS.validate_json(self._bundle.read(contents.plans_part(trial)))

    def _pieces(self, trial: int) -> list[str]:
        more = (contents.batches_part(trial, piece) for piece in count(2))
        return [contents.batches_part(trial), *takewhile(self._bundle.names.__contains__, more)]

    def _read_piece(self, name: str) -> dict[str, list[Signed]]:
        return contents.BATCHES.validate_json(self._bundle.read(name))

    def _payload(self, name: str, role: str, place: int) -> str:
        return self._piece(name)[role][place].payload

    def _batches(self, roles: Sequence[str], trial: int) -> Iterator[tuple[str, Signed]]:
        for piece in map(self._read_piece, self._pieces(trial)):
            yield from ((role, signed) for role in roles for signed in piece.get(role, []))

    def _check_certificates(self, trial: int, plans: Mapping[str, Plan], authority: bytes) -> None:
        issued = {c for plan in plans.values() if plan.path for c in plan.path.certificates}
        for certificate in issued:
            self.report.certificates += 1
            message = CERTIFICATE_CONTEXT + certificate.payload.encode()
            if not is_signed(authority, certificate.signature, message):
                self._problem(f"trial {trial}: a certificate is not the controller's")

    def _open_batches(
        self, run: RunResult, trial: TrialResult, plans: Mapping[str, Plan]
    ) -> dict[str, list[Filed]] | None:
        known, shelf, seen = len(self._problems), Shelf(), Counter[str]()
        opened: dict[str, list[Filed]] = {role: [] for role in run.nodes}
        sittings = {Sitting.parse(plan.run) for plan in plans.values()}
        if len(sittings) != 1 or not (sitting := sittings.pop()) or sitting.run != run.id:
            self._problem(f"trial {trial.index}: its plans belong to another run")
            return None
        for name in self._pieces(trial.index):
            if (piece := self._part(name, contents.BATCHES.validate_json)) is None:
                return None
            for role in opened:
                for place, each in enumerate(piece.get(role, [])):
                    which = f"trial {trial.index}, role {role}: batch {seen[role]}"
                    seen[role] += 1
                    message = BATCH_CONTEXT + each.payload.encode()
                    if not is_signed(run.nodes[role].public_key, each.signature, message):
                        self._problem(f"{which} was altered: its signature fails")
                        continue
                    batch = Batch.model_validate_json(each.payload)
                    opened[role].append(
                        shelf.file(batch, partial(self._payload, name, role, place))
                    )
                    self.report.batches += 1
                    self.report.samples += len(batch.samples)
                    if (batch.run, batch.trial, batch.role) != (str(sitting), trial.index, role):
                        self._problem(f"{which} belongs elsewhere")
        for role, filed in opened.items():
            in_order = [batch.head.number for batch in filed] == list(range(len(filed)))
            is_whole = in_order and (not trial.nodes or (filed and filed[-1].head.end))
            if len(filed) == seen[role] and not is_whole:
                self._problem(f"trial {trial.index}, role {role}: a batch is missing or repeated")
        return opened if len(self._problems) == known else None

    def _recompute(
        self,
        run: RunResult,
        experiment: Experiment,
        trial: Trial,
        stated: TrialResult,
        plans: Mapping[str, Plan],
        batches: Mapping[str, list[Filed]],
    ) -> None:
        virtual = {role: node.virtual for role, node in run.nodes.items()}
        witnesses = witnesses_of(experiment, plans, virtual, batches)
        outcome = judge(trial.point, witnesses, stated.emulation.air if stated.emulation else None)
        computed = outcome.model_dump(mode="json")
        computed |= {"params": trial.point.params, "repeat": trial.repeat}
        computed["protocol"] = trial.point.protocol.model_dump(mode="json")
        claimed = stated.model_dump(mode="json", exclude_unset=True, include=set(computed))
        for deviation in _deviations(claimed, computed, f"trial {trial.index}"):
            self._problem(f"{contents.RESULT}: {deviation}")
        self.report.trials += 1

    def _check_conclusions(self, run: RunResult) -> None:
        if run.status == "succeeded":
            status, _ = verdict({trial.index: (trial.status, None) for trial in run.trials})
            indices = {trial.index for trial in run.trials}
            if status != "succeeded" or len(indices) != run.trials_planned:
                self._problem(
                    f"{contents.RESULT}: not every trial of this run is there and succeeded"
                )
        again = concluded(run)
        by_figure = {(repr(s.params), s.measurement, s.figure): s for s in again.summary}
        again.summary = [by_figure[repr(s.params), s.measurement, s.figure] for s in run.summary]
        for key in ("summary", "expectations"):
            stated, computed = (r.model_dump(mode="json", include={key})[key] for r in (run, again))
            for deviation in _deviations(stated, computed, key):
                self._problem(f"{contents.RESULT}: {deviation}")


def verify(file: IO[bytes], filename: str) -> Verification:
    verifier = _Verifier(Archive(file, filename))
    verifier.run()
    return verifier.report


def open_verified(file: IO[bytes], filename: str) -> Contents:
    """The file must stay open while the contents are read."""
    verifier = _Verifier(Archive(file, filename))
    if found := verifier.run():
        return found
    raise HoplabError(f"{filename} does not verify: {'; '.join(verifier.report.problems[:3])}")
