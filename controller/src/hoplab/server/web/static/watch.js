// A run's map and log: live while it runs, and with a time slider afterwards.

const { NetworkMap, html } = await import(`./map.js${new URL(import.meta.url).search}`);
const MOST_LINES = 500;
const card = document.getElementById("map");
const [lines, pause] = [document.getElementById("lines-logged"), (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000))];
const map = new NetworkMap(card.querySelector(".drawn"));

/** Null if the controller does not answer. The page's own refresh says so. */
async function ask(what, query) {
  const address = `/runs/${card.dataset.run}/${what}?${new URLSearchParams(query)}`;
  const answer = await fetch(address, { signal: AbortSignal.timeout(60000) }).catch(() => null);
  return answer?.ok ? answer.json().catch(() => null) : null;
}

function addLines(found) {
  const follows = lines.scrollTop + lines.clientHeight >= lines.scrollHeight - 4;
  if (found.left_out) lines.append(html("div", "note", `${found.left_out} lines are left out here. hoplab logs has them all.`));
  lines.append(...found.lines.map(({ time, role, source, text }) =>
    html("div", "", html("span", "note", new Date(time).toLocaleTimeString([], { hour12: false })), " ", html("strong", "", role), ` ${source}: ${text}`)));
  while (lines.children.length > MOST_LINES + 1) lines.firstChild.remove();
  lines.closest("section").hidden = !lines.children.length;
  if (follows) lines.scrollTop = lines.scrollHeight;
}

async function followLog() {
  for (let after = 0; ; await pause(0.5)) {
    const found = document.hidden ? null : await ask("log", { after });
    if (found) addLines(found);
    after = found?.cursor ?? after;
  }
}

async function followMap() {
  let live, heardAt;
  function draw() {
    map.show(live.now + (live.is_measuring ? (performance.now() - heardAt) / 1000 : 0), live);
  }
  (function animate() {
    if (live?.is_measuring && (map.isMoving || map.scene.changes.length)) draw();
    requestAnimationFrame(animate);
  })();
  for (; ; await pause(0.5)) {
    const found = document.hidden ? null : await ask("map", { have: live?.key ?? "" });
    if (!found) continue;
    if (found.scene) map.load(found.scene);
    [live, heardAt, card.hidden] = [found, performance.now(), false];
    draw();
  }
}

function playBack() {
  const [trial, slider, play, clock] = ["trial", "time", "play", "clock"].map((id) => document.getElementById(id));
  let playing = false;
  function seek(time) {
    slider.value = time;
    clock.textContent = `${time.toFixed(1)} of ${map.scene.seconds.toFixed(1)} s`;
    map.show(time);
  }
  function setPlaying(wanted) {
    play.textContent = wanted ? "Pause" : "Play";
    const starts = wanted && !playing;
    playing = wanted;
    if (!starts) return;
    let [time, last] = [slider.valueAsNumber < map.scene.seconds - 0.05 ? slider.valueAsNumber : 0, performance.now()];
    requestAnimationFrame(function step() {
      if (!playing) return;
      time = Math.min(time - (last - (last = performance.now())) / 1000, map.scene.seconds);
      seek(time);
      if (time < map.scene.seconds) requestAnimationFrame(step);
      else setPlaying(false);
    });
  }
  async function load() {
    const asked = trial.value;
    setPlaying(false);
    const found = await ask("playback", { trial: asked });
    if (asked !== trial.value) return;
    card.querySelector(".drawn").hidden = play.disabled = slider.disabled = !found;
    if (!found) return (clock.textContent = "This trial cannot be loaded now.");
    map.load(found.scene);
    slider.max = found.scene.seconds;
    seek(0);
    const logged = await ask("log", { position: found.position });
    lines.replaceChildren();
    if (logged && asked === trial.value) addLines(logged);
  }
  slider.addEventListener("input", () => (setPlaying(false), seek(slider.valueAsNumber)));
  play.addEventListener("click", () => setPlaying(!playing));
  trial.addEventListener("change", load);
  load();
}

document.getElementById("full").addEventListener("click", () => (document.fullscreenElement ? document.exitFullscreen() : card.requestFullscreen()));
if ("live" in card.dataset) Promise.all([followMap(), followLog()]);
else playBack();
