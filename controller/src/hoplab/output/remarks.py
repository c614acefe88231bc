"""What must be said beside a run's figures, in the same words for a terminal and a page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hoplab.engine.analysis import circumstances
from hoplab.engine.analysis.emulation import RAN_LATE
from hoplab.engine.schedule.reasons import listed
from hoplab.kinds.radios import RADIOS
from hoplab.kinds.radios.bluetooth import Bluetooth
from hoplab.model.problems import describe, describe_params
from hoplab.model.results.environment import RadioResult
from hoplab.model.results.run import RunResult
from hoplab.model.results.summary import ExpectationResult
from hoplab.model.results.trial import TrialResult
from hoplab.model.results.usage import Energy
from hoplab.model.results.versions import ANALYSIS
from hoplab.model.topology import map_notes

_MUCH_STOLEN = 0.05


def errors(run: RunResult) -> Iterator[str]:
    for trial in run.trials:
        if trial.error and trial.error != run.error:
            yield f"Trial {trial.index} {trial.status}: {trial.error}"


def all_errors(run: RunResult) -> list[str]:
    """Those of the run and of its trials, and missed expectations."""
    of_trials = list(errors(run))
    # A run's error may only repeat that of a trial.
    repeats = of_trials and any(
        t.error and (run.error or "").endswith(f": {t.error}") for t in run.trials
    )
    missed = [miss(each) for each in run.expectations if not each.met]
    return [*([run.error] if run.error and not repeats else []), *of_trials, *missed]


def _gathered(warnings: Sequence[str]) -> Iterator[str]:
    """What is said of several measurements is said once."""
    places: dict[str, list[str]] = {}
    for warning in warnings:
        if found := re.fullmatch(r"measure\[(\d+)\]( .*)", warning):
            places.setdefault(found[2], []).append(found[1])
        else:
            yield warning
    yield from (f"measure[{', '.join(each)}]{words}" for words, each in places.items())


def warnings(run: RunResult) -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in run.warnings)
    topologies = (point["topology"] for point in run.experiment.get("points", []))
    yield from (f"Note: {note}" for note in map_notes(topologies))
    if run.retries:
        again = listed(f"trial {each.trial}" for each in run.retries)
        yield f"Warning: hoplab set {again} aside, to be done again"
    if run.analysis < ANALYSIS:
        yield (
            "Warning: an earlier analysis judged this run. To list the figures that today's would "
            "correct, export it as a bundle and give that to `hoplab verify`."
        )
    versions = {trial.emulation.air_version for trial in run.trials if trial.emulation} - {None}
    if len(versions) > 1:
        yield (
            "Warning: the run was resumed under another model of the air, so its repetitions "
            "differ by more than chance. Each trial's `emulation.model` has the version."
        )
    warned: dict[str, list[str]] = {}
    for trial in run.trials:
        for warning in _gathered(trial.warnings):
            warned.setdefault(warning, []).append(str(trial.index))
    if len(late := [warning for warning in warned if warning.startswith(RAN_LATE)]) > 2:
        worst = max(trial.emulation.host_added for trial in run.trials if trial.emulation)
        merged = f"{RAN_LATE}, and added up to {worst:.0%} to one measurement's emulated time"
        warned[merged] = [trial for warning in late for trial in warned.pop(warning)]
    for warning, trials in warned.items():
        which = f"Trial {', '.join(trials)}" if len(trials) < 5 else f"{len(trials)} trials"
        yield f"{which}: {warning}"
    stolen = [max((n.stolen_share or 0 for n in t.nodes.values()), default=0) for t in run.trials]
    if robbed := sum(share > _MUCH_STOLEN for share in stolen):
        line = f"In {robbed} of {len(stolen)} trials, a hypervisor withheld up to {max(stolen):.0%}"
        yield f"{line} of the cores' time. Expect slow outliers."


def miss(each: ExpectationResult) -> str:
    bounds = (("at least", each.above), ("at most", each.below))
    wanted = " and ".join(f"{word} {bound:,g}" for word, bound in bounds if bound is not None)
    found = "was not measured" if each.value is None else f"is {each.value:,.6g}"
    place = "" if each.measurement is None else f" of measure[{each.measurement}]"
    point = f" ({describe_params(each.params)})" if each.params else ""
    return f"expect[{each.expectation}]: {each.figure}{place} {found}; expected {wanted}{point}"


def what_ran(run: RunResult) -> Iterator[str]:
    for kind, found in circumstances.of_run(run).items():
        words = (f"{key.replace('_', ' ')} {value}" for key, value in found.items())
        yield f"{kind}: {', '.join(words)}."
    reasons = (why for trial in run.trials if trial.routing for why in trial.routing.reasons)
    yield from (f"Not measured: {why}." for why in [*dict.fromkeys(reasons)][:3])
    daemons = [(trial.routing, trial.emulation) for trial in run.trials if trial.routing]
    if any(air and own.converged_ms and not own.under_medium for own, air in daemons):
        yield "Routes converged before the emulated medium applied."


def caveats(run: RunResult) -> Iterator[str]:
    """The least that must stand beside its figures."""
    yield from what_ran(run)
    yield from _without_medium(run)
    yield from _cost_sources(run)


def _without_medium(run: RunResult) -> Iterator[str]:
    on_air = all(trial.emulation and trial.emulation.medium for trial in run.trials)
    if any(node.virtual for node in run.nodes.values()) and not on_air:
        yield "Virtual nodes without a medium: the figures are this machine's, not a radio's."


def sources(run: RunResult) -> Iterator[str]:
    yield from what_ran(run)
    for name, options in settled_params(run.trials).items():
        if options:
            yield f"Wherever it applies, {name} has {describe(options)}."
    yield from _without_medium(run)
    yield "Packets, CPU and energy are sums over all nodes and measurements."
    yield from _cost_sources(run)


def _cost_sources(run: RunResult) -> Iterator[str]:
    nodes = [node for trial in run.trials for node in trial.nodes.values()]
    if any(node.cpu_scope == "device_profile" for node in nodes):
        yield "An emulated device's CPU time follows from its profile, and is not measured."
    sources = {m.cost.energy_source for t in run.trials for m in t.measurements if m.cost}
    if metered := sorted(sources - {"model"}):
        yield f"Energy is measured ({', '.join(metered)}), less each node's idle draw."
    if "model" in sources:
        yield from energy_models([node.energy for node in nodes])
        if any(node.energy.exceeds_model_radio for node in nodes):
            yield "That radio could not have carried this traffic; compare J/MB, not J."


def energy_models(energies: Sequence[Energy]) -> Iterator[str]:
    def basis(energy: Energy) -> str:
        if energy.radio_joules is None:
            return "CPU time alone, since the radio's airtime or power is not known"
        by_airtime = energy.sending_seconds is not None
        return "CPU time and airtime, above idle" if by_airtime else "CPU time and bits"

    known = (each for each in energies if each.cpu_joules is not None)
    for words, model in dict.fromkeys((basis(each), each.model) for each in known):
        yield f"Energy is modelled with the profile {model}, from {words}."


def settled_params(trials: Sequence[TrialResult]) -> dict[str, dict[str, Any]]:
    """By sweep variable: the options that are the same for all values of a type that has them."""
    return {name: _settled([trial.params[name] for trial in trials]) for name in trials[0].params}


def _settled(values: Sequence[Any]) -> dict[str, Any]:
    typed = [value for value in values if isinstance(value, Mapping) and "type" in value]
    settled = {}
    for key, option in {k: v for value in typed for k, v in value.items() if k != "type"}.items():
        types = {value["type"] for value in typed if key in value}
        sharing = [value for value in typed if value["type"] in types]
        if all(value.get(key) == option for value in sharing):
            settled[key] = option
    return settled


def describe_radio(radio: RadioResult) -> str:
    words = [RADIOS[radio.type].title if radio.type in RADIOS else radio.type]
    frequencies = {cell.megahertz for cell in radio.cells.values() if cell.megahertz}
    words += [f"{megahertz} MHz" for megahertz in sorted(frequencies)]
    words += sorted({f"width {cell.width}" for cell in radio.cells.values() if cell.width})
    if radio.through_access_point:
        words.append("through an access point, so each hop is two transmissions")
    if radio.bluetooth and radio.type != Bluetooth.name:
        words.append(f"Bluetooth on {' '.join('–'.join(pair) for pair in radio.bluetooth)}")
    if radio.without_controller:
        words.append("away from the controller")
    return f"Radio: {', '.join(words)}"
