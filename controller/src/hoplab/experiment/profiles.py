"""Finds and reads the device profiles that an experiment names."""

import functools
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files

from hoplab.experiment import tree
from hoplab.experiment.checker import Checker
from hoplab.experiment.decode import decode
from hoplab.experiment.experiment import Metering, NodeChoice, Point
from hoplab.experiment.tree import Node
from hoplab.kinds.measurements.interfaces import UsesCryptography
from hoplab.model.device import Device, Emulate
from hoplab.model.problems import InvalidExperiment, quoted, suggest
from hoplab.model.section import fold
from hoplab.model.units import POWER

ReadFile = Callable[[str], bytes]
"""Gives a file that an experiment names, or raises OSError."""

_FOLDER = files("hoplab.experiment") / "devices"


def built_in_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _FOLDER.iterdir())


def _source(reference: str, read_file: ReadFile) -> bytes:
    if fold(reference).endswith((".yaml", ".yml")):
        try:
            return read_file(reference)
        except OSError as error:
            raise ValueError(f"cannot read {quoted(reference)}: {error.strerror}.") from None
    if fold(reference) not in built_in_names():
        hint = suggest(reference, built_in_names(), "Devices")
        raise ValueError(f"unknown device {quoted(reference)}. {hint} Or name a .yaml file.")
    return (_FOLDER / f"{fold(reference)}.yaml").read_bytes()


def read_profile(reference: str, read_file: ReadFile) -> Device:
    try:
        root, problems = tree.parse(decode(_source(reference, read_file)))
        checker = Checker(problems)
        if not (device := checker.section(Device, root, ())) or checker.problems:
            raise InvalidExperiment(checker.problems)
    except InvalidExperiment as invalid:
        name = quoted(reference)[1:-1]
        raise ValueError(" ".join(p.describe(name) for p in invalid.problems[:5])) from None
    return device


@functools.cache
def built_in(name: str) -> Device:
    return read_profile(name, lambda _: b"")


def _check_operations(device: Device, role: str, points: Sequence[Point]) -> None:
    steps = (step for point in points for step in point.measure)
    for scheme, needed in {s.operations_of(role) for s in steps if isinstance(s, UsesCryptography)}:
        if missing := [operation for operation in needed if operation not in device.times(scheme)]:
            known = ", ".join([*device.signatures, *device.operations]) or "none"
            raise ValueError(
                f"{device.name} has no time for {missing[0]} of {scheme}. Its schemes: {known}."
            )


def _fit(device: Device, emulate: Emulate, signatures: Sequence[str]) -> Device:
    """The device, with only the chosen transmit power."""
    if missing := [name for name in signatures if name not in device.signatures]:
        known = ", ".join(device.signatures) or "none"
        raise ValueError(f"{device.name} has no times for {missing[0]}. It has: {known}.")
    if emulate.tx_power is None:
        return device
    levels = device.power.sending if device.power else {}
    if not device.power or emulate.tx_power not in levels:
        known = ", ".join(map(POWER.format, levels)) or "none"
        raise ValueError(f"{device.name} has no such transmit power. It has: {known}.")
    power = device.power.model_copy(
        update={"sending": {emulate.tx_power: levels[emulate.tx_power]}}
    )
    return device.model_copy(update={"power": power})


def devices_of(
    node: Node,
    choices: Mapping[str, NodeChoice],
    points: Sequence[Point],
    read_file: ReadFile,
    checker: Checker,
) -> dict[str, Device]:
    """By role. `node` is the file's `nodes`."""
    signatures = sorted({p.protocol.scheme.signature for p in points if p.protocol.scheme})
    known: dict[str, Device] = {}
    devices = {}
    for role, choice in choices.items():
        if emulate := choice.emulate:
            try:
                if emulate.device not in known:
                    known[emulate.device] = read_profile(emulate.device, read_file)
                _check_operations(known[emulate.device], role, points)
                devices[role] = _fit(known[emulate.device], emulate, signatures)
            except ValueError as error:
                where = node.nearest((role, "emulate"))
                checker.report(where, ("nodes", role, "emulate"), str(error))
    return devices


def energy_profile_of(
    root: Node, energy: Metering | None, read_file: ReadFile, checker: Checker
) -> Device | None:
    if not energy or not energy.model:
        return None
    try:
        if not (device := read_profile(energy.model, read_file)).power:
            others = ", ".join(name for name in built_in_names() if built_in(name).power)
            raise ValueError(f"{device.name} has no power figures. These have: {others}.")
    except ValueError as error:
        checker.report(root.nearest(("energy", "model")), ("energy", "model"), str(error))
        return None
    return device
