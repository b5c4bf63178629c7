// The little that the console does in the browser: local times, live regions, previews and uploads.

const REFRESH = 2000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// Asks for a page in the background. The header keeps the server from spending a banner on it, or redirecting it.
async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-Requested-With": "fetch", ...options.headers } });
  const hasSession = response.status !== 401 && response.status !== 403;
  return { response, hasSession, page: parse(await response.text()) };
}

function showConnection(state) {
  for (const id of ["offline", "signed-out"]) document.getElementById(id).hidden = id !== state;
}

function localiseTimes(root) {
  for (const time of all("time", root)) {
    const at = new Date(time.dateTime);
    const year = at.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
    time.title = at.toISOString();
    time.textContent = at.toLocaleString(undefined, { year, month: "short", day: "numeric", ...clock });
  }
}

function loadFrames(root) {
  for (const form of all("form[data-frame]", root)) form.submit();
}

// Changes only what differs, so that focus, scrolling and a click under way all survive a refresh.
function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(wanted);
  for (const { name } of [...node.attributes]) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) node.setAttribute(name, value);
  const [children, wantedChildren] = [[...node.childNodes], [...wanted.childNodes]];
  wantedChildren.forEach((child, index) => (children[index] ? morph(children[index], child) : node.append(child)));
  for (const extra of children.slice(wantedChildren.length)) extra.remove();
}

async function refresh() {
  const { response, hasSession, page } = await ask(location.href, { signal: AbortSignal.timeout(10_000) });
  if (!hasSession) return "signed-out";
  if (response.status >= 500) return "offline";
  localiseTimes(page);
  for (const region of all("[data-live]")) {
    const wanted = page.getElementById(region.id);
    if (!wanted) return location.reload(); // The page has another shape now.
    morph(region, wanted);
  }
}

async function keepLive() {
  while (all("[data-live]").length) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH));
    if (!document.hidden) showConnection(await refresh().catch(() => "offline"));
  }
}

// The server keeps the draft with each preview. Until it has, leaving the page would lose what was typed.
function previewWhileTyping(form) {
  let timer, request;
  let isKept = true;

  async function preview(signal) {
    const body = new URLSearchParams(new FormData(form));
    const { hasSession, page } = await ask(form.dataset.preview, { method: "POST", body, signal });
    const fresh = page.getElementById("preview");
    if (!fresh) return showConnection(hasSession ? "offline" : "signed-out");
    showConnection();
    isKept = true;
    if (!new URLSearchParams(location.search).has("draft")) history.replaceState(null, "", form.getAttribute("action"));
    document.getElementById("unsaved").hidden = !fresh.hasAttribute("data-unsaved");
    document.getElementById("preview").replaceWith(fresh);
    loadFrames(fresh);
  }

  document.addEventListener("input", ({ target }) => {
    if (target.form !== form || target.dataset.enter) return;
    if (target.name !== "sample") document.getElementById("unsaved").hidden = false;
    isKept = false;
    clearTimeout(timer);
    request?.abort();
    const { signal } = (request = new AbortController());
    timer = setTimeout(() => preview(signal).catch(() => signal.aborted || showConnection("offline")), 250);
  });
  form.addEventListener("submit", () => {
    isKept = true;
    clearTimeout(timer);
    request?.abort();
  });
  addEventListener("beforeunload", (event) => isKept || event.preventDefault());
}

function audienceQuery({ file, sheet, encoding, columns, overwrite }) {
  const reading = { sheet: sheet.value, encoding: encoding.value, columns: columns.value, overwrite: overwrite.value };
  return { name: file.files[0].name, ...reading };
}

// A file goes up as the whole body, as it does through the API, so that it is streamed at both ends.
function uploadAsBody(form) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, complaint] = [form.querySelector("button"), form.querySelector("[role=alert]")];
    const label = button.textContent;
    Object.assign(button, { disabled: true, textContent: "Working…" });
    try {
      const [body, query] = [form.elements.file.files[0], audienceQuery(form.elements)];
      const headers = { "X-CSRF-Token": form.elements.csrf.value, "Content-Type": "application/octet-stream" };
      const url = `${form.action}?${new URLSearchParams(query)}`;
      const { response, page } = await ask(url, { method: "POST", headers, body });
      if (response.ok) return location.assign(response.url); // The button stays off while the next page comes.
      complaint.textContent = page.querySelector("[role=alert]").textContent;
    } catch {
      complaint.textContent = "The upload was cut short. Check the file's size and your connection, and try again.";
    }
    Object.assign(button, { disabled: false, textContent: label });
    complaint.hidden = false;
  });
}

// The second click of a double click may land on the next page, where Resume has turned into Pause.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// A page that the browser brings back from memory may offer what is no longer so.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const next =
    key === "Enter"
      ? target.dataset.enter && document.getElementById(target.dataset.enter)
      : key === "/" && !target.matches("input, textarea, select") && document.getElementById("search");
  if (!next) return;
  event.preventDefault();
  key === "Enter" ? next.click() : next.select();
});

localiseTimes(document);
document.getElementById("zone")?.replaceChildren(Intl.DateTimeFormat().resolvedOptions().timeZone);
loadFrames(document);
all("form[data-preview]").forEach(previewWhileTyping);
all("form[data-upload]").forEach(uploadAsBody);
keepLive();
