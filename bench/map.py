"""Frames a second of the console's map with 250 moving nodes, against the same with 25."""

import json
import math
import shutil
from statistics import median

from playwright.sync_api import Page, sync_playwright
from pydantic_core import to_jsonable_python

from bench.scale.common import new_home, show
from hoplab.experiment.load import load
from hoplab.server.web.maps import preview
from tests.support.harness import Lab

ROUNDS, SECONDS = 3, 3
PLAY = """async ([scene, seconds]) => {
  const { NetworkMap } = await import("/static/map.js");
  const place = Object.assign(document.createElement("div"), { className: "map" });
  document.querySelector("main").replaceChildren(place);
  const map = new NetworkMap(place);
  map.load(scene);
  let frames = 0;
  for (const start = performance.now(); performance.now() - start < 1000 * seconds; frames++) {
    map.show((performance.now() - start) / 1000);
    await new Promise(requestAnimationFrame);
  }
  return frames / seconds;
}"""


def frames_a_second(page: Page, nodes: int) -> list[float]:
    side = 160 * math.sqrt(nodes)
    walk = {
        "name": "walk",
        "nodes": nodes,
        "topology": {"range": 250},
        "mobility": {"model": "random-waypoint", "area": [side, side], "speed": 20},
        "measure": [{"type": "rtt", "pairs": {"count": 10}, "alongside": True, "count": 100}],
        "seed": 1,
    }
    scene = to_jsonable_python(preview(load(json.dumps(walk))))
    rates: list[float] = [page.evaluate(PLAY, [scene, SECONDS]) for _ in range(ROUNDS)]
    show(f"{nodes} nodes with {len(scene['links'])} links", rates, "frames a second")
    return rates


def main() -> None:
    with new_home() as hoplab, sync_playwright() as playwright:
        lab = Lab(hoplab)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{lab.url}/sign-in")
        few, many = (median(frames_a_second(page, nodes)) for nodes in (25, 250))
        show("  ratio", [many / few])


if __name__ == "__main__":
    main()
