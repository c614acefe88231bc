// Keeps parts of a page fresh. The controller renders and escapes all of their HTML.

function showLocalTimes(within) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  for (const time of within.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], style);
  }
}

/** The element with this id on the page at `url`, or null if that page has none. */
async function fetchPart(url, id) {
  const answer = await fetch(url, { signal: AbortSignal.timeout(15000) });
  if (answer.status >= 500) throw new Error(answer.statusText);
  return new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(id);
}

/** Changes only what differs, so that focus, scrolling, selections and open details stay. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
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
    await new Promise((wake) => setTimeout(wake, part.dataset.refresh * 1000));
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
    const fresh = await fetchPart(url, form.dataset.fills).catch(() => null);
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

showLocalTimes(document);
document.querySelectorAll("[data-refresh]").forEach(keepFresh);
document.querySelectorAll("[data-fills]").forEach(searchWhileTyping);
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
