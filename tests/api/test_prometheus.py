from tests.support.harness import eventually, flow, rtt


def test_prometheus_has_each_nodes_figures_while_the_run_is_going(hoplab, lab):
    name = 'a "quoted" \\ name'
    measure = [rtt(20), flow("udp", duration="60s", rate="2Mbit/s", size=1000)]
    process = hoplab.start_run(name=name, protocol="scp", measure=measure)

    def by_node(expression):
        return {row["metric"]["node"]: float(row["value"][1]) for row in lab.query(expression)}

    relayed = 'hoplab_throughput_bits_per_second{node="v2",direction="sent"} > 1.5e6 < 3.5e6'
    eventually(lambda: by_node(relayed))
    nodes = {"v1", "v2", "v3", "v4"}
    eventually(
        lambda: set(by_node("rate(hoplab_cpu_seconds_total[4s]) > 0")), lambda now: now >= nodes
    )
    assert set(by_node('rate(hoplab_energy_joules_total{source="model"}[4s]) > 0')) >= nodes
    # Each node reports at its own time in the second, so v1's last sample may be older than v2's.
    eventually(lambda: by_node(relayed.replace("v2", "v1")))
    live_rtt, live_jitter = by_node("hoplab_rtt_seconds"), by_node("hoplab_jitter_seconds")
    info = [row["metric"] for row in lab.query("hoplab_run_info")]
    assert process.poll() is None

    hoplab("cancel", "latest")
    run = hoplab.result_of(process, status=1)
    assert {(i["run"], i["name"], i["role"]) for i in info} == {
        (run["id"], name, r) for r in "abcd"
    }
    stored = [s["value"] for s in lab.get(f"runs/{run['id']}/samples") if s["metric"] == "rtt_ms"]
    assert min(abs(value - live_rtt["v1"] * 1000) for value in stored) < 1e-9
    assert 0 < live_jitter["v1"] * 1000 < max(stored)
    eventually(lambda: lab.query("hoplab_rtt_seconds or hoplab_run_info"), lambda now: not now)
