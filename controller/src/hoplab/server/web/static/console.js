// Keeps parts of a page fresh. The controller renders and escapes all of their HTML.

function showLocalTimes(within) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  for (const time of within.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], style);
  }
}

function pause(seconds) {
  return new Promise((wake) => setTimeout(wake, seconds * 1000));
}

/** Resolves once the controller and its database answer. Until then, the page says so. */
async function whenOnline() {
  for (;;) {
    const answer = await fetch("/healthz", { signal: AbortSignal.timeout(15000) }).catch(() => null);
    document.getElementById("offline").hidden = Boolean(answer?.ok);
    if (answer?.ok) return;
    await pause(1);
  }
}

/** The element with this id on the page at `url`, or null if that page has none. */
async function fetchPart(url, id) {
  const answer = await fetch(url, { signal: AbortSignal.timeout(15000) });
  if (answer.status >= 500 || answer.status === 429) throw new Error(answer.statusText);
  return new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(id);
}

/** Changes only what differs, so that focus, scrolling, selections and open details stay. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  // Another script draws it.
  if (old.dataset?.drawn !== undefined) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((child, place) => (before[place] ? patch(before[place], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

async function keepFresh(part) {
  for (;;) {
    await pause(part.dataset.refresh);
    if (document.hidden) continue;
    try {
      const fresh = await fetchPart(location.href, part.id);
      // The run has ended, or the session has.
      if (!fresh) return location.reload();
      const focused = document.activeElement.id;
      showLocalTimes(fresh);
      patch(part, fresh);
      document.getElementById(focused)?.focus({ preventScroll: true });
      document.getElementById("offline").hidden = true;
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
}

function searchWhileTyping(form) {
  let timer, latest;
  async function search() {
    const url = (latest = `?${new URLSearchParams(new FormData(form))}`);
    let fresh;
    while (url === latest && fresh === undefined) {
      fresh = await fetchPart(url, form.dataset.fills).catch(() => pause(1).then(whenOnline));
    }
    if (!fresh || url !== latest) return;
    // A run that was ticked stays, so that two searches can find the two to compare.
    const ticked = [...document.querySelectorAll(`#${fresh.id} :checked`)];
    for (const box of ticked) {
      const again = fresh.querySelector(`[value="${box.value}"]`);
      if (again) again.checked = true;
      else fresh.querySelector("tbody")?.prepend(box.closest("tr"));
    }
    showLocalTimes(fresh);
    document.getElementById(fresh.id).replaceWith(fresh);
    history.replaceState(null, "", url);
  }
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, 200);
  });
}

/** A form that is sent during a restart would be lost, so it waits for the controller. */
function sendFormsWhenOnline() {
  let waiting = false;
  let ready = false;
  document.addEventListener("submit", async (event) => {
    const { target: form, submitter } = event;
    if (ready || form.method !== "post") return;
    event.preventDefault();
    if (waiting || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
    const action = form.getAttribute("action");
    waiting = true;
    await whenOnline();
    [waiting, ready] = [false, true];
    try {
      // A refresh may have removed the form meanwhile, or patched it into that of another run.
      const now = [form, ...document.forms].find((each) => each.isConnected && each.getAttribute("action") === action);
      now?.requestSubmit(submitter?.form === now ? submitter : null);
    } finally {
      ready = false;
    }
  });
}

showLocalTimes(document);
document.querySelectorAll("[data-refresh]").forEach(keepFresh);
document.querySelectorAll("[data-fills]").forEach(searchWhileTyping);
sendFormsWhenOnline();
