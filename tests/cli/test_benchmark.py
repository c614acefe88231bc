"""The cost of cryptography: measured, made into a profile, and advised on."""

import pytest

ALONE = {"nodes": ["a"], "topology": {"full": ["a"]}}
SCHEMES = ["rsa-512", "rsa-1024", "ed25519", "slh-dsa-sha2-128f", "ecdh-prime256v1", "ml-kem-768"]


def test_each_operation_is_timed_in_each_iteration_and_reported(hoplab, tmp_path):
    step = {"type": "crypto", "node": "a", "schemes": SCHEMES, "hashes": ["md5", "sha512"]}
    run = hoplab.run(**ALONE, measure=[step | {"count": 3, "sizes": [64, "1MiB"]}])
    [found] = run["trials"][0]["measurements"]
    rows = {(row["scheme"], row["operation"], row["size"]): row for row in found["operations"]}
    assert {(row["count"], row["failures"]) for row in rows.values()} == {(3, 0)}
    assert {operation for _, operation, _ in rows} == {
        *("keygen", "sign", "verify", "multiply", "encapsulate", "decapsulate", "hash")
    }
    assert {size for scheme, _, size in rows if scheme == "md5"} == {64, 2**20}
    ratios = {row["scheme"]: row for row in found["ratios"]}
    signing = [rows[scheme, "sign", 64]["ms"]["median"] for scheme in ("rsa-1024", "rsa-512")]
    assert ratios["rsa-1024"]["outer"] == pytest.approx(signing[0] / signing[1])
    assert all(row["energy_mj"] is None for row in rows.values())

    hoplab("report", "latest", "-o", tmp_path / "report.html", "--html-only")
    page = (tmp_path / "report.html").read_text()
    assert all(word in page.lower() for word in ("inner", "histogram", "drift"))


@pytest.mark.alone
def test_a_profile_of_one_node_stands_in_for_others(hoplab):
    hoplab("profile", "a", "--count=2", "-o", hoplab.folder / "mine.yaml")
    nodes = {role: {"emulate": "mine.yaml"} for role in "ad"}
    step = {"type": "key_establishment", "scheme": "ml-kem", "from": "a", "to": "d"}
    run = hoplab.run(nodes=nodes, topology={"chain": list("ad")}, measure=[step])
    [found] = run["trials"][0]["measurements"]
    assert found["agreed"] and found["computing_mj"] > 0
    advice = hoplab.json("advise", hoplab.folder / "mine.yaml")
    assert all(ranking["options"][0]["time_ms"] > 0 for ranking in advice["rankings"])


def test_advice_reproduces_westhoff_and_marks_what_is_weak(fresh):
    advice = fresh.json("advise", "zaurus-sl5500", "--group=100", "--level=80")
    assert sorted(advice["rsa_cheaper_from_relays"].values()) == [1, 3, 5, 9, 14, 42]
    assert (advice["key_pairs"], advice["shared_keys"]) == (100, 4950)
    assert sorted(advice["certificates_cheaper_from_nodes"].values()) == [40, 84]
    weak = {each["name"]: each["too_weak_today"] for each in advice["rankings"][0]["options"]}
    assert weak["rsa-1024"] and not weak["ecdsa-sect233r1"]
    assert fresh.json("advise", "zaurus-sl5500", "--group=100", "--senders=5")["shared_keys"] == 485


@pytest.mark.parametrize("topic", ["signatures", "group", "keys", "contract"])
def test_advice_writes_a_valid_experiment(fresh, topic):
    check = fresh.folder / "check.yaml"
    fresh("advise", "zaurus-sl5500", f"--check={topic}", "-o", check)
    assert "valid" in fresh("validate", check).stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["no-such"], "no-such"),
        (["wins", "--hops=0"], "--hops"),
        (["wins", "--senders=99"], "--se"),
    ],
)
def test_bad_questions_are_refused(fresh, arguments, named):
    assert named in fresh("advise", *arguments, status=2).stderr
