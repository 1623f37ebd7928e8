// Shows the view that the address names, and keeps a live page fresh without moving what is being read.

const REFRESH_MS = 5000;
const live = byId("live");
const shown = new Map(); // the HTML that each view was last made from
let asked = ""; // the incident whose charts the daemon is to include, however old it is
let lastAnswer = new Date();
let streamScroll = 0;
let allColumns = false;
let requests = 0;

function named(prefix) {
  if (!location.hash.startsWith(`#${prefix}-`)) return null;
  const name = location.hash.slice(prefix.length + 2);
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function announce(text, href) {
  const message = Object.assign(document.createElement(href ? "a" : "span"), { textContent: text }, href && { href });
  const close = Object.assign(document.createElement("button"), { textContent: "Dismiss" });
  message.onclick = close.onclick = () => byId("news").replaceChildren();
  byId("news").replaceChildren(message, close);
}

function filterColumns() {
  const table = byId("column-list");
  if (!table) return;
  const typed = byId("find-column")?.value.trim() ?? "";
  const rows = [...table.tBodies[0].rows];
  const matching = rows.filter((row) => row.cells[0].textContent.toLowerCase().includes(typed.toLowerCase()));
  const listed = new Set(allColumns ? matching : matching.slice(0, table.dataset.shown));
  for (const row of rows) if (row.hidden === listed.has(row)) row.hidden = !row.hidden;
  const [count, more] = byId("column-count").children;
  more.hidden = listed.size === matching.length;
  const part = more.hidden ? "" : `${listed.size} of ${matching.length.toLocaleString("en")} are shown.`;
  const text = matching.length ? part : `No column has “${typed}” in its name.`;
  if (count.textContent !== text) count.textContent = text;
}

// Runs `change`, and scrolls so that what has the focus, or else the first thing on screen, stays where it is.
function keepingPlace(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const onScreen = (element) => element.checkVisibility() && top(element) < innerHeight && element.getBoundingClientRect().bottom > 60;
  const candidates = [document.activeElement.closest("main [id]:not(#stream, #column)"), ...all("main :is(.incident, article, section > *, .chart)")];
  const anchor = candidates.find((each) => each && onScreen(each));
  const before = anchor && top(anchor);
  change();
  if (anchor?.isConnected && (scrollY > 0 || anchor.matches(".incident[open], .incident[open] *"))) scrollBy(0, top(anchor) - before);
}

// Thousands of rows are quicker replaced than morphed.
function updateRows(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement;
  old.replaceChildren(...fresh.children);
  filterColumns();
  if (focused) refocus(focused, old);
  return false;
}

function refocus(link, within) {
  const same = link.isConnected ? link : all("a", within).find((each) => each.href === link.href);
  same?.focus({ preventScroll: true });
}

// What the reader has folded, typed, chosen or fetched is left as it is.
const MORPH = {
  morphStyle: "innerHTML",
  callbacks: {
    beforeAttributeUpdated: (name, element) => !(name === "open" || (["value", "selected"].includes(name) && element.type !== "hidden")),
    beforeNodeMorphed(old, fresh) {
      if (old.matches?.(".chart") && fresh.matches(".chart")) {
        for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
        return false;
      }
      if (old.matches?.(".incident") && fresh.querySelector("[data-fetch]") && old.open && old.className === fresh.className) return false;
      if (old.matches?.("#column-list tbody")) return updateRows(old, fresh);
      return !(old.matches?.("[data-kept]") || (old.matches?.(".incident") && old.isEqualNode(fresh)));
    },
  },
};

function update(id, html) {
  if (shown.get(id) === html) return;
  shown.set(id, html);
  const page = new DOMParser().parseFromString(html, "text/html");
  const opened = all(".incident.card", page).filter((card) => !byId(card.id));
  for (const card of opened) card.open = !document.querySelector(".incident[open]") && card.open;
  if (id === "stream") document.title = page.title;
  keepingPlace(() => {
    const unfolded = all(".incident[open]");
    Idiomorph.morph(byId(id), [...(page.getElementById(id) ?? page.body).childNodes], MORPH);
    for (const fold of unfolded) unfold(fold);
    if (opened[0]) announce(`New incident: ${opened[0].querySelector(".sentence").textContent}`, `#${opened[0].id}`);
    filterColumns();
    drawCharts();
  });
}

async function fetchView(column) {
  const query = new URLSearchParams(column === null ? { bare: 1, incident: asked } : { column });
  const response = await fetch(`${location.origin}${location.pathname}?${query}`, { signal: AbortSignal.timeout(4 * REFRESH_MS) });
  if (response.ok) return response.text();
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The daemon answered with status ${response.status}.`), { status: response.status });
}

async function unpackView(column) {
  const packed = (unpackView.views ??= new Map(JSON.parse(byId("packed").textContent))).get(column);
  if (!packed) return '<p class="back"><a href="#">← Back</a></p><h1 id="column-name" tabindex="-1">This report has no such column</h1>';
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function showOutage(error) {
  const since = `What you see is from ${d3.utcFormat("%H:%M:%S UTC")(lastAnswer)}.`;
  const refused = "The daemon no longer takes your token. Reload the page to give another.";
  const reason = error?.status === 401 ? refused : error?.status ? error.message : "The daemon does not answer.";
  keepingPlace(() => (byId("outage").textContent = error ? `${reason} ${since}` : ""));
  Object.assign(live, error ? { className: "badge critical", textContent: "Stale" } : { className: "badge calm", textContent: "Live" });
}

// Brings the view that the address names up to date. Returns what went wrong, if anything.
async function refresh() {
  const [column, request] = [byId("column") ? named("column") : null, ++requests];
  let html;
  try {
    html = await (live ? fetchView : unpackView)(column);
  } catch (error) {
    showOutage(error);
    return error;
  }
  lastAnswer = new Date();
  if (live) showOutage(null);
  if (request === requests) update(column === null ? "stream" : "column", html);
}

async function poll() {
  const error = document.hidden ? null : await refresh();
  if (error?.status !== 401) setTimeout(poll, REFRESH_MS); // each try would ask for the password again
}

async function showColumn() {
  if (!byId("stream").hidden) streamScroll = scrollY;
  shown.delete("column");
  byId("column").replaceChildren();
  if ((await refresh()) || named("column") === null) return;
  [byId("stream").hidden, byId("column").hidden] = [true, false];
  drawCharts();
  scrollTo(0, 0);
  byId("column-name")?.focus({ preventScroll: true });
}

async function showIncident(number) {
  const find = () => byId(`incident-${number}`);
  asked = number;
  if (live && (!find() || find().querySelector("[data-fetch]"))) await refresh();
  if (!find()) return announce(`There is no incident #${number} here.`);
  for (const other of all(".incident[open]")) other.open = false;
  unfold(find());
  drawCharts();
  find().scrollIntoView();
  find().querySelector("summary").focus({ preventScroll: true });
}

async function route() {
  route.hash = location.hash;
  if (!byId("column")) return;
  if (named("column") !== null) return showColumn();
  const left = byId("stream").hidden && byId("column-name")?.textContent;
  [byId("stream").hidden, byId("column").hidden] = [false, true];
  drawCharts();
  if (named("incident") !== null) return showIncident(named("incident"));
  if (!left) return byId(location.hash.slice(1))?.scrollIntoView();
  scrollTo(0, streamScroll);
  if (route.from) refocus(route.from, byId("stream"));
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => location.hash !== route.hash && route());
document.addEventListener("input", ({ target }) => target.id === "find-column" && filterColumns());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  const href = link?.getAttribute("href") ?? link?.href.baseVal;
  if (href?.startsWith("#column-") && link.closest("#stream")) route.from = link;
  if (href?.startsWith("#") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault(); // in a notebook's frame, the link would lead to the notebook
    location.hash = href;
    route(); // there is no hashchange for the same link, nor in Firefox if the address held a password
  }
  if (event.target.closest("#column-count button")) {
    allColumns = true;
    filterColumns();
  }
});
document.addEventListener("click", ({ target }) => {
  const missing = target.closest("summary")?.parentElement.querySelector(":scope > [data-fetch]");
  if (!missing) return;
  asked = missing.dataset.fetch;
  refresh();
});

filterColumns();
drawCharts();
if (location.hash) route();
if (live) setTimeout(poll, REFRESH_MS);
