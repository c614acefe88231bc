// The editor: line numbers, mistakes at their lines, a preview, and a draft that outlasts the page.

const { NetworkMap } = await import(`./map.js${new URL(import.meta.url).search}`);
const [files, preview] = ["files", "preview"].map((id) => document.getElementById(id));
const map = new NetworkMap(preview.querySelector(".drawn"));
const LARGEST_FILE = 16 << 20;
const [form, source, lines, verdict, problems] = ["editor", "source", "lines", "verdict", "problems"]
  .map((id) => document.getElementById(id));
const draftKey = `draft${location.search}`;
let mistakes = [];
let timer;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function numberLines() {
  const numbers = source.value.split("\n").map((_, place) => element("div", place + 1));
  const style = getComputedStyle(source);
  const [top, height] = [parseFloat(style.paddingTop), parseFloat(style.lineHeight)];
  const stripes = [...new Set(mistakes.map(({ line }) => Math.min(line, numbers.length)))].map((line) => {
    numbers[line - 1].className = "wrong";
    return `linear-gradient(var(--bad-back) 0 0) 0 ${top + (line - 1) * height}px / 100% ${height}px no-repeat local`;
  });
  source.style.background = stripes.slice(0, 100).join();
  lines.replaceChildren();
  numbers.forEach((number) => lines.append(number));
  lines.scrollTop = source.scrollTop;
}

function goTo({ line, column }) {
  const all = source.value.split("\n");
  const before = all.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  // The controller counts characters, and a text area counts an emoji as two.
  const place = before + [...(all[line - 1] ?? "")].slice(0, column - 1).join("").length;
  source.focus();
  source.setSelectionRange(place, place);
  source.scrollTop = (line - 4) * parseFloat(getComputedStyle(source).lineHeight);
}

function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function show(heading, found) {
  mistakes = found;
  verdict.textContent = heading;
  verdict.className = heading.startsWith("Valid") ? "good" : "bad";
  problems.replaceChildren(...found.slice(0, 100).map((mistake) => {
    const place = [`Line ${mistake.line}`, mistake.path].filter(Boolean).join(": ");
    const button = element("button", element("strong", place), mistake.message);
    button.type = "button";
    button.addEventListener("click", () => goTo(mistake));
    return element("li", button);
  }));
  numberLines();
}

class Offline extends Error {}

async function ask(path, body) {
  const answer = await fetch(path, { method: "POST", body }).catch(() => null);
  if (!answer || answer.status === 503) throw new Offline("The controller does not answer. The draft is kept.");
  if (answer.redirected) throw new Error("You are signed out. The draft is kept.");
  const found = await answer.json().catch(() => ({}));
  if (!answer.ok) throw new Error(found.detail ?? "The controller cannot check it now.");
  return found;
}

async function check() {
  const [asked, given] = [source.value, files.value];
  try {
    const found = await ask(`/new/check${location.search}`, new URLSearchParams({ source: asked, files: given }));
    if (asked !== source.value || given !== files.value) return;
    preview.hidden = !found.scene;
    if (found.scene) {
      map.load(found.scene);
      map.show(0);
    }
    const count = found.problems.length;
    show(count ? counted(count, "mistake") : `Valid: ${counted(found.trials, "trial")}`, found.problems);
  } catch (error) {
    show(error.message, []);
    if (!(error instanceof Offline)) return;
    clearTimeout(timer);
    timer = setTimeout(check, 2000);
  }
}

function changed() {
  localStorage.setItem(draftKey, source.value);
  numberLines();
  clearTimeout(timer);
  timer = setTimeout(check, 300);
}

source.addEventListener("input", changed);
source.addEventListener("scroll", () => (lines.scrollTop = source.scrollTop));
source.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
document.getElementById("file").addEventListener("change", async ({ target }) => {
  try {
    const read = await ask("/new/read", target.files[0]);
    if (read.problems) return show(`Not opened: ${read.problems[0].message}`, []);
    source.value = read.source;
    changed();
  } catch (error) {
    show(error.message, []);
  } finally {
    target.value = "";
  }
});
function keepFiles(change) {
  const kept = JSON.parse(files.value || "{}");
  change(kept);
  files.value = JSON.stringify(kept);
  document.getElementById("attached").replaceChildren(...Object.keys(kept).map((name) => {
    const remove = Object.assign(element("button", "Remove"), { type: "button", className: "quiet" });
    remove.addEventListener("click", () => keepFiles((all) => delete all[name]));
    return element("li", `${name} `, remove);
  }));
  check();
}

function base64Of(file) {
  return new Promise((onload, onerror) => Object.assign(new FileReader(), { onload, onerror }).readAsDataURL(file))
    .then(({ target }) => target.result.split(",")[1] ?? "");
}

document.getElementById("add").addEventListener("change", async ({ target }) => {
  const chosen = [...target.files];
  target.value = "";
  const large = chosen.find((file) => file.size > LARGEST_FILE);
  if (large) return show(`Not added: ${large.name} is larger than ${LARGEST_FILE >> 20} MiB.`, []);
  const contents = await Promise.all(chosen.map(base64Of));
  keepFiles((all) => chosen.forEach((file, place) => (all[file.name] = contents[place])));
});
document.getElementById("discard").addEventListener("click", () => {
  localStorage.removeItem(draftKey);
  location.assign(location.href);
});

const draft = localStorage.getItem(draftKey);
if (draft !== null && draft !== source.value && !("submitted" in form.dataset)) {
  source.value = draft;
  document.getElementById("restored").hidden = false;
}
numberLines();
keepFiles(() => {});
