// Sends the page's forms to the HTTP API, and fetches rows. The API's access rules hold for both.

let token = null;

function askForToken(reason) {
  const dialog = byId("token");
  const form = dialog.querySelector("form");
  byId("token-reason").textContent = reason;
  form.reset();
  dialog.returnValue = "";
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close(form.elements.token.value.trim());
  };
  form.querySelector("[type=button]").onclick = () => dialog.close();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

async function call(path, options = {}) {
  // An address that holds the user's name and password cannot be fetched.
  const address = new URL(`${byId("api").getAttribute("href")}/${path}`, location.origin + location.pathname);
  const response = await fetch(address, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.ok) return response;
  const { error = `The daemon answered with status ${response.status}.` } = await response.json().catch(() => ({}));
  if (![401, 403].includes(response.status)) throw new Error(error);
  token = await askForToken(response.status === 401 ? "That is not the daemon's token." : error);
  if (!token) throw new Error(error);
  return call(path, options);
}

// A control does one thing at a time, and says when it fails.
async function attempt(control, work) {
  if (control.busy) return;
  control.busy = true;
  try {
    await work();
  } catch (error) {
    announce(error instanceof TypeError ? "The daemon did not answer, so this may not have been done." : `Not done. ${error.message}`);
  }
  control.busy = false;
}

async function send(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const { path, done } = form.dataset;
  const [fields, incident] = [Object.fromEntries(new FormData(form)), form.closest(".incident")?.id];
  // The body of a rebaseline is its training data.
  const inQuery = path === "rebaseline";
  await call(inQuery ? `${path}?${new URLSearchParams(fields)}` : path, { method: "POST", body: inQuery ? null : JSON.stringify(fields) });
  form.reset();
  await refresh();
  announce(done);
  if (!form.isConnected) byId(incident)?.querySelector("summary").focus();
}

async function showExamples(number) {
  const { columns, rows, description } = await (await call(`incidents/${number}/examples`)).json();
  const box = d3.select(byId(`examples-${number}`)).html("");
  box.append("p").attr("class", "note").attr("role", "status").text(description);
  const table = box.append("div").attr("class", "scroll").attr("tabindex", 0).append("table");
  table.append("thead").append("tr").selectAll().data(columns).join("th").text(String);
  const cells = table.append("tbody").selectAll().data(rows).join("tr").selectAll().data((row) => row).join("td");
  cells.classed("whole", (cell) => String(cell).length < 10); // on paper, only a longer value may break
  cells.classed("muted", (cell) => cell === null).text((cell) => cell ?? "missing");
}

async function download({ download: query, file }) {
  const href = URL.createObjectURL(await (await call(`export?${query}`)).blob());
  Object.assign(document.createElement("a"), { href, download: file }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.dataset.path) attempt(event.target, () => send(event.target));
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.examples) attempt(target, () => showExamples(target.dataset.examples));
  if (target.dataset.download) attempt(target, () => download(target.dataset));
});
