"""What must hold after any fault."""

import base64
import io
from collections import Counter
from datetime import datetime

from hoplab.output.bundle.verify import verify
from tests.support.faults.case import PROBES, PROTOCOLS, RATE
from tests.support.faults.stand import NAMES
from tests.support.harness import eventually

_STORED = """
    SELECT signature FROM batches WHERE run_id = ANY(%s::uuid[])
    UNION ALL SELECT signature FROM set_aside WHERE run_id = ANY(%s::uuid[])"""


def everything(case):
    """Waits for the run's end, and gives its result."""
    case.await_end()
    result = case.result()
    the_planned_trials_succeeded(case, result)
    for trial in result["trials"]:
        if trial["status"] == "succeeded":
            figures_show_no_fault(trial)
    every_retry_is_listed(case, result)
    no_other_node_is_blamed(case, result)
    nodes_are_as_before_and_free(case.stand)
    every_sample_is_stored_once(case)
    bundle = case.stand.ask("GET", f"runs/{case.run}/bundle").raise_for_status().content
    problems = verify(io.BytesIO(bundle), "the bundle").problems
    assert not problems, f"the bundle does not verify: {problems}"
    nothing_crashed(case.stand)
    return result


def the_planned_trials_succeeded(case, result):
    assert result["status"] in case.endings, f"the run {result['status']}: {result['error']}"
    for trial in case.finished:
        assert trial in result["trials"], f"trial {trial['index']} had finished, and changed"
    if result["status"] == "succeeded":
        done = sorted((t["protocol"]["type"], t["repeat"], t["status"]) for t in result["trials"])
        planned = [(each, n, "succeeded") for each in PROTOCOLS for n in range(case.repeat)]
        assert done == planned, f"the trials are {done}"
        counts = result["trials_planned"], result["trials_finished"]
        assert counts == (len(planned), len(planned)), f"planned and finished: {counts}"


def figures_show_no_fault(trial):
    """The links lose nothing, and the shortest freeze lasts 2 s."""
    probes, flow = trial["measurements"]
    assert probes["sent"] == probes["received"] == PROBES, f"probes were lost: {probes}"
    assert 0 < probes["rtt_ms"]["max"] < 1500, f"a probe was held up: {probes}"
    assert flow["received"] > 0, f"the flow moved nothing: {flow}"
    if lost := flow["sent"] - flow["received"]:
        # A busy machine makes iperf3 leave its last datagrams unread. Five take 0.1 s.
        is_told = f"the last {lost} of {flow['sent']} datagrams" in str(trial["warnings"])
        assert is_told and lost <= 5, f"the flow lost packets: {flow}, {trial['warnings']}"
    is_steady = flow["seconds"] < 2 and 0.5 < flow["throughput_bps"] / RATE < 1.5
    assert is_steady, f"the flow was held up: {flow}"


def every_retry_is_listed(case, result):
    listed = Counter(retry["trial"] for retry in result["retries"])
    for trial, attempts in case.record.attempts.items():
        explained = 1 + listed[trial] + len(result["resumptions"])
        assert len(attempts) <= explained, f"trial {trial} began in {attempts}; listed: {listed}"
    for retry in result["retries"]:
        assert retry["cause"] and retry["reason"], f"a retry gives no reason: {retry}"


def retries_since_the_fault(case, result):
    if not case.struck_at:
        return []
    return [r for r in result["retries"] if datetime.fromisoformat(r["at"]) >= case.struck_at]


def no_other_node_is_blamed(case, result):
    """Only a node that was hit may be named, and none if all were."""
    suspects = case.victims if len(case.victims) < len(NAMES) else []
    # Later retries may be a busy machine's doing.
    for retry in retries_since_the_fault(case, result)[:1]:
        if retry["role"]:
            blamed = result["nodes"][retry["role"]]["name"]
            assert blamed in suspects, f"{blamed} is blamed: {retry}"
    scores = case.stand.servers[0].sql("SELECT name, failures FROM nodes WHERE failures > 0")
    innocent = [score for score in scores if score[0] not in suspects]
    assert not innocent, f"these count towards a quarantine: {innocent}"


def nodes_are_as_before_and_free(stand):
    stand.await_idle()
    for name in NAMES:
        stand.await_restored(name)
    held = stand.servers[0].sql("SELECT run_id FROM leases UNION SELECT run_id FROM air_claims")
    assert not held, f"nodes or channels are still held by {held}"


def every_sample_is_stored_once(case):
    stand, record = case.stand, case.record
    eventually(
        lambda: [file for name in NAMES for file in stand.disk(name).glob("spool/*")],
        lambda now: not now,
    )
    unanswered = record.uploaded.keys() - record.acknowledged - case.destroyed
    assert not unanswered, f"agents dropped batches that were never acknowledged: {unanswered}"
    every_batch_is_stored_once(stand, [case.run])

    def flat(sample):
        return sample["metric"], sample["sequence"], sample["value"]

    rows = stand.get(f"runs/{case.run}/samples", limit=100_000)
    counted = stand.get(f"runs/{case.run}/batches", limit=100)
    signed = [
        sample for each in counted for sample in record.uploaded[each["signature"]]["samples"]
    ]
    assert Counter(map(flat, rows)) == Counter(map(flat, signed)), "the samples are not as signed"


def every_batch_is_stored_once(stand, runs):
    rows = stand.servers[0].sql(_STORED, runs, runs)
    stored = Counter(base64.b64encode(signature).decode() for (signature,) in rows)
    records = [stand.tap.records[run] for run in runs]
    refusals = [refusal for record in records for refusal in record.refusals]
    assert not refusals, f"batches were refused: {refusals}"
    lost = {signature for record in records for signature in record.acknowledged} - stored.keys()
    assert not lost, f"acknowledged, and not stored: {lost}"
    extra = stored - Counter(signature for record in records for signature in record.uploaded)
    assert not extra, f"stored twice, or never uploaded: {extra}"


def nothing_crashed(stand):
    for name, text in stand.logs().items():
        for sign in ("Traceback", "panicked"):
            assert sign not in text, f"{name}: {text[text.find(sign) :][:5000]}"
