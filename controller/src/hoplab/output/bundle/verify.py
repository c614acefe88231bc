"""Checks a bundle: its digests, its signatures, and that its figures follow from its samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count, takewhile
from typing import IO, Any, TypeVar

from pydantic import ValidationError

from hoplab.engine.analysis.reports import BatchCache, StoredBatch
from hoplab.engine.analysis.summary import concluded
from hoplab.engine.analysis.trial import judge, trial_data, verdict
from hoplab.errors import HoplabError
from hoplab.experiment.experiment import Experiment, Trial
from hoplab.experiment.plan import Plan
from hoplab.model.results.base import Result
from hoplab.model.results.run import RunResult
from hoplab.model.results.trial import TrialResult, analysis_of
from hoplab.model.results.versions import ANALYSIS
from hoplab.model.wire.base import BATCH_CONTEXT, CERTIFICATE_CONTEXT, Bytes, RunAttempt, Signed
from hoplab.model.wire.payloads import batch_in
from hoplab.output.bundle import archive, contents
from hoplab.output.bundle.archive import Archive, Manifest, Unreadable
from hoplab.output.bundle.contents import Contents
from hoplab.output.bundle.figures import Correction, compare
from hoplab.util.signatures import is_signed

Value = TypeVar("Value")
Document = Mapping[str, Any]
_MOST_PROBLEMS = 100
# Documents that parse can still contradict each other in any way.
_CONTRADICTION = (LookupError, ValueError, TypeError, ArithmeticError, AttributeError)


class Key(Result):
    owner: str
    signs: str
    public_key: Bytes
    fingerprint: str


class Verification(Result):
    verified: bool = False
    """It is authentic, and only `corrections` part its figures from its samples."""
    authentic: bool = False
    """Every part is what the controller and the nodes signed."""
    recomputed: bool = False
    """Today's analysis gives all of its figures from its samples."""
    analysis: int | None = None
    """The version of the analysis that judged the run."""
    run: str | None = None
    name: str | None = None
    keys: list[Key] = []
    trials: int = 0
    """Those whose figures were recomputed."""
    batches: int = 0
    samples: int = 0
    certificates: int = 0
    problems: list[str] = []
    corrections: list[Correction] = []


def _key(owner: str, signs: str, key: bytes) -> Key:
    return Key(owner=owner, signs=signs, public_key=key, fingerprint=archive.digest(key)[:32])


class _Verifier:
    def __init__(self, bundle: Archive) -> None:
        self._bundle, self.report = bundle, Verification()
        self._problems: dict[str, None] = {}
        self._deviations: dict[str, None] = {}
        self._piece = lru_cache(maxsize=2)(self._read_piece)

    def run(self) -> Contents | None:
        found = None
        if manifest := self._part(archive.MANIFEST, Manifest.model_validate_json):
            self._check_manifest(manifest)
            try:
                found = self._check_run(manifest)
            except _CONTRADICTION as error:
                self._deviation(f"it contradicts itself: {str(error)[:200]}")
        report = self.report
        report.problems = [*self._problems, *self._deviations][:_MOST_PROBLEMS]
        if self._deviations and (report.analysis or 0) > ANALYSIS:
            later = f"it has analysis {report.analysis}, and this hoplab has {ANALYSIS}. Upgrade it"
            report.problems.insert(0, later)
        report.authentic, report.verified = not self._problems, not report.problems
        report.recomputed = report.verified and not report.corrections
        return found if report.verified else None

    def _deviation(self, text: str) -> None:
        """Of figures from samples. It leaves the signatures in order."""
        self._deviations[f"{contents.RESULT}: {text}"] = None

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
        self.report.analysis = run.analysis
        if manifest.authority not in (None, manifest.key):
            self.report.keys.append(
                _key("the controller", "certificates", manifest.authority or b"")
            )
        for role, node in run.every_node:
            self.report.keys.append(
                _key(f"node {node.name}", f"the samples of {role}", node.public_key)
            )

        experiment = Experiment.stored(run.experiment)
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
    ) -> dict[str, list[StoredBatch]] | None:
        known, cache, seen = len(self._problems), BatchCache(), Counter[str]()
        opened: dict[str, list[StoredBatch]] = {role: [] for role in run.nodes}
        attempts = {RunAttempt.parse(plan.run) for plan in plans.values()}
        if len(attempts) != 1 or not (attempt := attempts.pop()) or attempt.run != run.id:
            self._problem(f"trial {trial.index}: its plans belong to another run")
            return None
        if ("attempt" in trial.model_fields_set or run.swaps) and trial.attempt != attempt.number:
            self._problem(f"trial {trial.index}: its plans belong to another attempt")
        nodes = run.nodes_of(trial)
        for name in self._pieces(trial.index):
            if (piece := self._part(name, contents.BATCHES.validate_json)) is None:
                return None
            for role in opened:
                for place, each in enumerate(piece.get(role, [])):
                    which = f"trial {trial.index}, role {role}: batch {seen[role]}"
                    seen[role] += 1
                    message = BATCH_CONTEXT + each.payload.encode()
                    if not is_signed(nodes[role].public_key, each.signature, message):
                        self._problem(f"{which} was altered: its signature fails")
                        continue
                    batch = batch_in(each.payload)
                    opened[role].append(cache.add(batch, partial(self._payload, name, role, place)))
                    self.report.batches += 1
                    self.report.samples += len(batch.samples)
                    if (batch.run, batch.trial, batch.role) != (str(attempt), trial.index, role):
                        self._problem(f"{which} belongs elsewhere")
        for role, stored in opened.items():
            in_order = [batch.head.number for batch in stored] == list(range(len(stored)))
            is_whole = in_order and (not trial.nodes or (stored and stored[-1].head.end))
            if len(stored) == seen[role] and not is_whole:
                self._problem(f"trial {trial.index}, role {role}: a batch is missing or repeated")
        return opened if len(self._problems) == known else None

    def _recompute(
        self,
        run: RunResult,
        experiment: Experiment,
        trial: Trial,
        stated: TrialResult,
        plans: Mapping[str, Plan],
        batches: Mapping[str, list[StoredBatch]],
    ) -> None:
        virtual = {role: node.virtual for role, node in run.nodes_of(stated).items()}
        hardware = {role: node.hardware for role, node in run.nodes_of(stated).items()}
        node_data = trial_data(experiment, plans, virtual, batches, hardware)
        air = (stated.emulation.air, stated.emulation.model) if stated.emulation else (None, None)
        outcome = judge(trial.point, node_data, *air)
        computed = outcome.model_dump(mode="json")
        computed |= {"params": trial.point.params, "repeat": trial.repeat}
        computed["protocol"] = trial.point.protocol.model_dump(mode="json")
        claimed = stated.model_dump(mode="json", exclude_unset=True, include=set(computed))
        # The trial's own word for its analysis is the subject here, and no figure.
        computed["analysis"] = stated.analysis
        self._compare(claimed, computed, f"trial {trial.index}", stated.analysis)
        self.report.trials += 1

    def _check_conclusions(self, run: RunResult) -> None:
        if run.status == "succeeded":
            status, _ = verdict({trial.index: (trial.status, None) for trial in run.trials})
            indices = {trial.index for trial in run.trials}
            if status != "succeeded" or len(indices) != run.trials_planned:
                self._deviation("not every trial of this run is there and succeeded")
        if any(trial.nodes for trial in run.trials) and run.analysis != analysis_of(run.trials):
            self._deviation(f"analysis is {run.analysis}, which is not that of its trials")

        def conclusions(of: RunResult) -> dict[str, Any]:
            return of.model_dump(mode="json", include={"summary", "expectations"})

        stated = conclusions(run)
        self._compare(stated, conclusions(concluded(run)), "", max(run.analysis, ANALYSIS))
        if run.analysis < ANALYSIS and not self._deviations:
            today = concluded(run.model_copy(update={"analysis": ANALYSIS}))
            self._compare(stated, conclusions(today), "", run.analysis)

    def _compare(self, stated: Document, computed: Document, path: str, analysis: int) -> None:
        for found in compare(stated, computed, path, analysis):
            if isinstance(found, Correction):
                self.report.corrections.append(found)
            else:
                self._deviation(found)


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
