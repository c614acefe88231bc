"""The web console in Chromium. Screenshots go to build/screenshots."""

import re
import shutil
import signal
import zipfile

import httpx
import psycopg
import pytest
from playwright.sync_api import expect, sync_playwright

from hoplab.studies import replay
from tests.support.harness import ODD_NAME, PAIR, ROOT, flow, read_until, rtt
from tests.support.watched import MANY_RUNS

pytestmark = pytest.mark.slow

SHOTS = ROOT / "build/screenshots"
DESK, PHONE = {"width": 1180, "height": 860}, {"width": 375, "height": 740}
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "install Chromium with `make setup`"
        yield playwright.chromium.launch(executable_path=program)


def token_of(lab, kind="user"):
    return (lab.folder / f"{kind}.token").read_text()


@pytest.fixture
def page(browser, watched):
    """Signed in. A script's error, a stray dialog or a request to elsewhere fails the test."""
    lab, mishaps = watched.lab, []
    with browser.new_context(base_url=lab.url, viewport=DESK) as context:
        page = context.new_page()
        page.on("pageerror", mishaps.append)
        page.on("request", lambda r: r.url.startswith(lab.url) or mishaps.append(r.url))
        page.on("console", lambda m: "Content Security" in m.text and mishaps.append(m.text))
        page.on(
            "dialog",
            lambda d: (
                d.accept() if d.type == "confirm" else mishaps.append(d.message) or d.dismiss()
            ),
        )
        page.goto("/")
        page.get_by_label("User token").fill(token_of(lab))
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Fleet")
        yield page
    assert mishaps == []


def look(page, name):
    """Also checks that the page fits a phone."""
    for size, suffix in ((PHONE, "-phone"), (DESK, "")):
        page.set_viewport_size(size)
        page.screenshot(path=SHOTS / f"{name}{suffix}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.textContent"
        ):
            return
    raise AssertionError(f"the keyboard does not reach {text}")


def test_pages_need_a_session_and_actions_need_the_consoles_own_origin(watched):
    lab, run = watched.lab, watched.sweep["id"]
    visitor = httpx.Client(base_url=lab.url, headers={"Origin": lab.url}, trust_env=False)
    pages = ["/", "/queue", "/runs", "/new", "/compare", "/report", f"/runs/{run}"]
    pages += [f"/runs/{run}/{what}" for what in ("map", "log", "playback?trial=0")]
    pages += [f"/runs/{run}/plots/energy.svg", f"/runs/{run}/download/result.json"]
    actions = ["/new", "/new/check", "/new/read", f"/runs/{run}/cancel", f"/runs/{run}/replay"]
    actions += [f"/runs/{run}/resume", f"/runs/{run}/annotate"]

    def is_shut_out():
        answers = [*map(visitor.get, pages), *map(visitor.post, actions)]
        return all(each.headers.get("location", "").startswith("/sign-in") for each in answers)

    assert is_shut_out()
    for wrong in ("", "\0", token_of(lab, "metrics")):
        assert visitor.post("/sign-in", data={"token": wrong}).status_code == 401
    for then, goes_to in (("//example.org", "/"), ("/\\example.org", "/"), ("/queue", "/queue")):
        answer = visitor.post("/sign-in", data={"token": token_of(lab), "then": then})
        assert answer.headers["location"] == goes_to and "HttpOnly" in answer.headers["set-cookie"]
    assert visitor.get("/api/v1/runs").status_code == 401
    for elsewhere in ({"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
        assert {visitor.post(path, headers=elsewhere).status_code for path in actions} == {403}
    for path, status in (
        ("/runs/nope", 404),
        ("/runs?offset=x", 422),
        ("/runs?search=%00(%5C", 200),
        ("/compare", 400),
        ("/new?start=%3Cb%3E", 404),
    ):
        answer = visitor.get(path)
        assert (answer.status_code, "<b>" in answer.text) == (status, False), path

    kept = dict(visitor.cookies)
    visitor.post("/sign-out")
    visitor.cookies.update(kept)
    assert is_shut_out()


def test_the_fleet_shows_batteries_and_health(page):
    row = page.get_by_role("row").filter(has_text="Küche")
    for shown in ("15%", "4.20 W", "47 °C", "low battery", f"room={ODD_NAME}"):
        expect(row).to_contain_text(shown)
    row.locator("summary").click()
    with page.expect_response("**/"):
        pass
    expect(row.get_by_text("No bluetooth")).to_be_visible()
    look(page, "fleet")


def test_the_editor_shows_mistakes_at_their_line_and_keeps_a_draft(page, tmp_path):
    tab_to(page, "New run")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_have_text("Valid: 6 trials")
    text = replay.shipped()["scp-chain"].replace("to: d, size", "to: <e>, size")
    page.locator("#source").fill(text)
    expect(page.locator("#lines .wrong")).to_have_text("7")
    expect(page.locator("#problems")).to_contain_text('no role "<e>"')
    look(page, "editor")
    tab_to(page, "Line 7")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.selectionStart") == text.index("<e>")

    for again in (lambda: page.keyboard.press("Control+Enter"), lambda: page.goto("/new")):
        with page.expect_navigation():
            again()
        expect(page.locator("#verdict")).to_have_text("1 mistake")
        expect(page.locator("#source")).to_have_value(text)

    (file := tmp_path / "saved.yaml").write_text(
        replay.shipped()["cheating-relay"], "utf-16", newline="\r\n"
    )
    page.locator("#file").set_input_files(file)
    expect(page.locator("#source")).to_have_value(replay.shipped()["cheating-relay"])


def test_a_run_is_started_watched_and_cancelled(page, watched):
    roles = list("abcde")
    long = {"nodes": roles, "topology": {"chain": roles}, "protocol": "scp", "repeat": 200}
    file = watched.hoplab.write(long | {"name": ODD_NAME, "measure": [rtt(30, "50ms")]})
    page.goto("/new")
    page.locator("#source").fill(file.read_text())
    page.get_by_role("button", name="Start the run").click()
    expect(page.locator("h1")).to_have_text(f"{ODD_NAME} running")
    expect(page.locator(".map .proven .clean")).to_have_attribute("d", re.compile("^(M[^M]+){4}$"))
    expect(page.locator(".map .node text")).to_have_text(roles)
    expect(page.locator(".paths")).to_have_text("rtt a to d 3 hops")
    expect(page.locator(".proof tbody tr").first.locator("td")).to_have_text(
        ["", "heard", *["blocked"] * 3]
    )
    line = page.locator(".charts figure").first.locator(".series-1")
    expect(line).to_have_attribute("d", re.compile(" L"))
    expect(line).not_to_have_attribute("d", line.get_attribute("d"))
    tab_to(page, "Cancel")
    progress = page.locator("progress")
    expect(progress).not_to_have_attribute("value", progress.get_attribute("value"))
    expect(page.locator("#cancel")).to_be_focused()
    look(page, "live")

    watching = page.context.new_page()
    watching.goto(page.url)
    page.goto("/queue")
    expect(page.locator("tbody a")).to_have_text(ODD_NAME)
    look(page, "queue")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#queue")).to_have_text("Nothing is running or waiting.")
    expect(watching.locator("h1")).to_have_text(f"{ODD_NAME} cancelled")


def links_of(page, look):
    return page.locator(f".map {look}").get_attribute("d").count("M")


def test_a_standing_network_shows_its_proof_log_and_changes_at_once(page, watched, request):
    hoplab, said = (
        watched.hoplab,
        {"run": ["sh", "-c", 'printf "%s\\n" "$0"; exec sleep 99', ODD_NAME]},
    )
    ring = {"topology": {"ring": list("abcd")}, "routing": {"type": "babeld", "hello": "250ms"}}
    up = hoplab.start("up", hoplab.write(ring | {"services": [said], "measure": [rtt()]}))
    request.addfinalizer(lambda: (up.send_signal(signal.SIGINT), hoplab.finish(up)))
    read_until(up, "Ctrl-C")
    page.goto("/runs/latest")
    expect(page.get_by_text("Links proven before the measurements of trial 0")).to_be_visible()
    expect(page.locator("#log")).to_contain_text(f"c sh: {ODD_NAME}")
    expect(page.locator(".paths")).to_have_text("rtt a to d 1 hop")
    hoplab("link", "cut", "a", "d")
    expect(page.locator(".paths")).to_have_text("rtt a to d 3 hops")
    # Only now: over a lossy link, babeld sometimes finds no new route within the 40 s wait.
    hoplab("link", "loss", "b", "c", "5%")
    expect(page.locator(".key")).to_contain_text("under 10%")
    assert [links_of(page, f".edge.{look}") for look in ("clean", "fair", "cut")] == [2, 1, 1]
    expect(page.get_by_text("Signatures checked")).to_have_count(0)
    look(page, "standing")


def test_a_finished_trial_plays_back_its_movement_routes_and_load(page, watched):
    places = {"a": [0, 0], "b": [80, 30], "c": [160, 0]}
    run = watched.hoplab.run(
        topology={"positions": places, "range": 100},
        mobility={"waypoints": {"d": [[0, 0, -40], [1, 0, -40], [2, 200, -40]]}},
        measure=[flow("udp", duration="3s", rate="2Mbit/s")],
    )
    page.goto(f"/runs/{run['id']}")
    walker = page.locator(".map .node").last
    page.locator("#time").fill("0.5")
    expect(page.locator(".paths")).to_have_text(re.compile(r"udp a to d 1 hop, [\d.]+ Mbit/s"))
    before = walker.get_attribute("transform")
    page.locator("#time").fill("2.5")
    expect(page.locator(".paths")).to_contain_text("3 hops")
    assert walker.get_attribute("transform") != before and links_of(page, ".route.load-3") == 3
    assert "signed" not in page.locator("#table-cost").text_content()
    look(page, "playback")
    page.locator("#time").fill("0.5")
    expect(page.locator(".paths")).to_contain_text("1 hop")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".paths")).to_contain_text("3 hops")

    page.get_by_label("Tags").fill("Walk, demo")
    page.get_by_label("Note").fill(ODD_NAME)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#note")).to_have_text(ODD_NAME)
    page.goto("/runs")
    page.get_by_label("Tag", exact=True).fill("walk")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator(f'[value="{run["id"]}"]').check()
    with page.expect_download() as download:
        page.get_by_role("button", name="One report").click()
    assert "Results of udp" in download.value.path().read_text()


def test_the_editor_previews_a_topology_and_takes_its_files(page, watched, tmp_path):
    (script := tmp_path / "say.sh").write_text("#!/bin/sh\necho '{\"answer\": 42}'")
    command = {"type": "command", "role": "a", "run": ["bin/say.sh"]}
    page.goto("/new?start=city-babel")
    expect(page.locator("#preview .node")).to_have_count(210)
    expect(page.locator("#preview")).not_to_contain_text("no route")
    look(page, "preview")
    page.locator("#source").fill(
        watched.hoplab.write({"files": ["bin/say.sh"], "measure": [command]}).read_text()
    )
    expect(page.locator("#problems")).to_contain_text("Add files")
    page.locator("#add").set_input_files(script)
    expect(page.locator("#preview .node text")).to_have_text(list("abcd"))
    page.get_by_role("button", name="Start the run").click()
    expect(page.locator("#table-command")).to_contain_text("42")
    page.get_by_role("link", name="Edit a copy").click()
    expect(page.locator("#verdict")).to_have_text("Valid: 1 trial")


def test_a_run_is_read_downloaded_replayed_and_compared(page, watched, tmp_path):
    page.goto(f"/runs/{watched.broken['id']}")
    expect(page.locator(".proof .leak")).to_have_count(1)
    expect(page.locator(".map .edge.leak")).to_have_attribute("d", re.compile("^M[^M]+$"))
    expect(page.locator(".plots img")).to_have_count(0)
    look(page, "broken")

    page.goto(f"/runs/{watched.sweep['id']}")
    assert page.title() == f"{ODD_NAME} · hoplab"
    assert all(page.locator(".plots img").evaluate_all("all => all.map(img => img.naturalWidth)"))
    look(page, "run")
    for name in ("Bundle", "CSV", "Figures and LaTeX"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        download.value.save_as(tmp_path / name)
    watched.hoplab("verify", tmp_path / "Bundle")
    assert ODD_NAME in (tmp_path / "CSV").read_text()
    assert "energy.pdf" in zipfile.ZipFile(tmp_path / "Figures and LaTeX").namelist()

    page.get_by_role("button", name="Replay").click()
    expect(page.locator("#table-beside-run")).to_contain_text("figures moved")
    ids = [page.url.rpartition("/")[2], watched.sweep["id"]]
    page.goto("/runs")
    for run in ids:
        with page.expect_response(f"**search={run[:8]}*"):
            page.get_by_label("Search").fill(run[:8])
        expect(page).to_have_url(re.compile(run[:8]))
        page.locator(f'[value="{run}"]').check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#table-beside-run")).to_contain_text("rtt size=1024 rtt_ms.median")
    look(page, "compare")


def test_a_run_is_extended_by_a_form_that_waits_for_the_controller(page, watched):
    run = watched.hoplab.run(**PAIR, measure=[rtt(3)])
    page.goto(f"/runs/{run['id']}")
    page.get_by_label("repetitions").fill("3")
    page.route("**/healthz", lambda route: route.abort())
    page.get_by_role("button", name="Extend").click()
    expect(page.locator("#offline")).to_be_visible()
    page.unroute("**/healthz")
    expect(page.locator("#table-recovery")).to_contain_text("with repeat 1")
    assert watched.lab.get(f"runs/{run['id']}")["trials_finished"] == 3
    look(page, "resumed")


def test_the_history_finds_a_run_among_ten_thousand_and_sends_one_page(page, watched):
    with psycopg.connect(watched.lab.database_url(), autocommit=True) as owner:
        owner.execute(MANY_RUNS)
        try:
            page.goto("/runs")
            expect(page.locator("tbody tr")).to_have_count(50)
            look(page, "history")
            page.get_by_role("link", name="Older").click()
            expect(page.get_by_role("link", name="Newer")).to_be_visible()
            for words, first in (("FILLER 7777", "filler 7777"), ("KÜCHE 📡 '; 50%", ODD_NAME)):
                page.get_by_label("Search").fill(words)
                expect(page.locator("tbody a").last).to_have_text(first)
            page.get_by_label("Search").fill("f_ller .*")
            expect(page.locator("#found")).to_have_text("No run matches.")
            assert (
                len(watched.lab.get("runs", search="filler", status="cancelled", limit=1000))
                == 1000
            )
        finally:
            owner.execute("DELETE FROM runs WHERE name LIKE 'filler %'")
