// Pages are complete without this. It keeps a live page fresh, filters tables and follows links into folds.

const REFRESH_MS = 5000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function reveal(id) {
  const target = document.getElementById(id);
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
  target?.scrollIntoView();
}

function filter(input) {
  const wanted = input.value.toLowerCase();
  for (const row of all(`#${input.dataset.filter} tbody tr`)) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  }
}

// What the reader folded or unfolded, by id, so that a refresh keeps it.
const folds = new Map();

function show(page) {
  const scrolled = all(".scroll[id]").map((box) => [box.id, box.scrollLeft, box.scrollTop]);
  const searches = all("input[data-filter]").map((input) => [input.id, input.value]);
  for (const fold of all("details[id]", page)) fold.open = folds.get(fold.id) ?? fold.open;
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  for (const [id, value] of searches) {
    const input = document.getElementById(id);
    if (input && value) filter(Object.assign(input, { value }));
  }
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
}

function busy() {
  return !getSelection().isCollapsed || document.activeElement.matches("input, main :focus-visible");
}

async function refresh(status, shown) {
  try {
    if (!document.hidden) {
      const response = await fetch(location.origin + location.pathname + location.search, {
        signal: AbortSignal.timeout(4 * REFRESH_MS),
      });
      if (!response.ok) throw new Error(response.statusText);
      const text = await response.text();
      const held = text !== shown && busy();
      if (text !== shown && !held) show(new DOMParser().parseFromString((shown = text), "text/html"));
      if (!held) status.dataset.seen = new Date().toLocaleTimeString();
      status.className = held ? "badge" : "badge calm";
      status.textContent = held ? "Paused while you select or type" : "Live";
    }
  } catch {
    status.className = "badge critical";
    status.textContent = `No answer since ${status.dataset.seen}`;
  }
  setTimeout(refresh, REFRESH_MS, status, shown);
}

document.addEventListener("input", ({ target }) => target.dataset.filter && filter(target));
document.addEventListener("toggle", ({ target }) => folds.set(target.id, target.open), true);
document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (link) reveal(link.getAttribute("href").slice(1));
});
reveal(location.hash.slice(1));

const live = document.getElementById("live");
if (live) {
  live.dataset.seen = new Date().toLocaleTimeString();
  setTimeout(refresh, REFRESH_MS, live);
}
