"""Plain data as YAML that a person would write."""

import io
from typing import Any

from ruamel.yaml import YAML


def as_yaml(data: dict[str, Any]) -> str:
    yaml, written = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 100
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, written)
    return written.getvalue()
