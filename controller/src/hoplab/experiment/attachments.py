"""The files that travel with an experiment, for its programs."""

import codecs
from pathlib import PurePosixPath

from hoplab.errors import printable
from hoplab.experiment.checker import Checker
from hoplab.experiment.profiles import ReadFile
from hoplab.experiment.tree import Node
from hoplab.model import limits
from hoplab.model.problems import quoted

_OUTPUT = "out"


def _name(text: str) -> str:
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or printable(text) != text:
        raise ValueError(f"{quoted(text)} is not in or below the experiment's folder. Move it.")
    if path.parts[0] == _OUTPUT or len(str(path).encode()) > 200:
        raise ValueError(f"{quoted(text)} is in {_OUTPUT}/, which is for output, or is too long.")
    return str(path)


def _runnable(content: bytes) -> bytes:
    """The kernel takes a byte-order mark or a carriage return for part of the #! line."""
    script = content.removeprefix(codecs.BOM_UTF8)
    is_script = script.startswith(b"#!") and b"\0" not in script
    return script.replace(b"\r\n", b"\n") if is_script else content


def shipped_files(node: Node | None, read_file: ReadFile, checker: Checker) -> dict[str, bytes]:
    if node is None:
        return {}
    items = node.value if isinstance(node.value, list) else [node]
    if len(items) > limits.SHIPPED_FILES:
        checker.report(node, ("files",), f"give at most {limits.SHIPPED_FILES} files.")
        return {}
    files: dict[str, bytes] = {}
    for index, item in enumerate(items):
        if not isinstance(item.value, str):
            checker.expect(item, ("files", index), "the path of a file")
            continue
        try:
            name = _name(item.value)
            files[name] = read_file(name)
        except ValueError as error:
            checker.report(item, ("files", index), str(error))
        except OSError as error:
            checker.report(item, ("files", index), f"cannot read {quoted(name)}: {error.strerror}.")
        if sum(map(len, files.values())) > limits.SHIPPED_BYTES:
            size = f"{limits.SHIPPED_BYTES >> 20} MiB"
            checker.report(
                item, ("files", index), f"the files are over {size} together, the limit."
            )
            return {}
    return {name: _runnable(content) for name, content in files.items()}
