"""What must hold after any fault."""

import base64
import io
import json
import re
from collections import Counter

from hoplab.output.bundle.verify import verify
from tests.support.faults.stand import NAMES
from tests.support.harness import eventually


def ended(stand, run, cause, earlier):
    """Gives the result. `earlier` is the result from just before the fault."""
    eventually(lambda: stand.get(f"runs/{run}/progress")["finished_at"], seconds=90)
    result = stand.get(f"runs/{run}")
    if result["status"] != "succeeded":
        assert cause and re.search(cause, result["error"] or result["status"]), result["error"]
    for trial in earlier["trials"]:
        assert not trial["finished_at"] or trial in result["trials"], "a finished trial changed"
    for trial in result["trials"]:
        if trial["status"] == "succeeded":
            probes = trial["measurements"][0]
            assert probes["sent"] == 20 and 0 < probes["rtt_ms"]["max"] < 2500
    return result


def nodes_are_as_before_and_free(stand):
    stand.await_idle()
    for name in NAMES:
        eventually(
            lambda name=name: stand.state(name),
            lambda now, name=name: now == stand.pristine[name],
            seconds=20,
        )
    held = "SELECT run_id FROM leases UNION SELECT run_id FROM air_claims"
    assert stand.servers[0].sql(held) == []


def every_sample_is_stored_once(stand, run):
    eventually(
        lambda: [file for name in NAMES for file in stand.disk(name).glob("spool/*")],
        lambda now: not now,
    )
    assert stand.tap.refusals == []
    query = stand.servers[0].sql
    kept = query("SELECT signature FROM batches UNION ALL SELECT signature FROM set_aside")
    stored = Counter(base64.b64encode(signature).decode() for (signature,) in kept)
    assert stored == Counter(list(stand.tap.acknowledged))

    def flat(sample):
        return sample["metric"], sample["sequence"], sample["value"]

    rows = stand.get(f"runs/{run}/samples", limit=100_000)
    counted = stand.get(f"runs/{run}/batches", limit=100)
    signed = [json.loads(stand.tap.acknowledged[batch["signature"]]) for batch in counted]
    assert Counter(map(flat, rows)) == Counter(
        flat(s) for batch in signed for s in batch["samples"]
    )
    bundle = stand.servers[0].admin.get(f"/api/v1/runs/{run}/bundle").raise_for_status().content
    assert verify(io.BytesIO(bundle), "the bundle").problems == []
