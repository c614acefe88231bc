import pytest

from hoplab import __version__
from hoplab.model.results.run import NodeSnapshot
from hoplab.server.agents.builds import AgentBuilds, is_outdated


@pytest.mark.parametrize(
    ("machine", "versions", "outdated"),
    [
        ("aarch64", {"agent": __version__, "agent_source": "served"}, False),
        ("aarch64", {"agent": __version__, "agent_source": "other"}, True),
        ("aarch64", {"agent": __version__, "agent_source": "local"}, False),
        ("armv7l", {"agent": __version__, "agent_source": "other"}, False),
        ("armv7l", {"agent": "0.0.9", "agent_source": "local"}, True),
        ("armv7l", {"agent": __version__}, True),
    ],
)
def test_an_agent_is_outdated_by_its_release_or_its_sources(tmp_path, machine, versions, outdated):
    (tmp_path / "hoplab-agent-aarch64").touch()
    (tmp_path / "hoplab-agent-aarch64.source").write_text("served\n")
    described = {"labels": {}, "hardware": {"architecture": machine}, "versions": versions}
    node = NodeSnapshot(name="pi", virtual=False, public_key=b"", **described)
    assert is_outdated(node, AgentBuilds(tmp_path).sources()) == outdated
