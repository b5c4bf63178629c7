// The little that the console does in the browser: local times, live regions, previews and uploads.

const REFRESH = 2000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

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
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10_000) });
  if (response.status >= 500) throw new Error(response.statusText);
  const fresh = parse(await response.text());
  localiseTimes(fresh);
  for (const region of all("[data-live]")) {
    const wanted = fresh.getElementById(region.id);
    if (!wanted) return location.reload(); // The page has another shape now, or the session has ended.
    morph(region, wanted);
  }
}

async function keepLive() {
  while (all("[data-live]").length) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH));
    if (document.hidden) continue;
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

function previewWhileTyping(form) {
  let timer, request;
  let unsaved = form.hasAttribute("data-unsaved");

  async function preview() {
    request?.abort();
    request = new AbortController();
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.dataset.preview, { method: "POST", body, signal: request.signal });
    const fresh = parse(await response.text()).getElementById("preview");
    document.getElementById("offline").hidden = Boolean(fresh);
    if (!fresh) return;
    document.getElementById("preview").replaceWith(fresh);
    loadFrames(fresh);
    const { sample } = form.elements;
    if (document.activeElement !== sample && sample.value === body.get("sample")) sample.value = fresh.dataset.sample;
  }

  document.addEventListener("input", ({ target }) => {
    if (target.form !== form || target.dataset.enter) return;
    if (target.name !== "sample") document.getElementById("unsaved").hidden = !(unsaved = true);
    clearTimeout(timer);
    timer = setTimeout(() => preview().catch(() => {}), 250); // The next keystroke tries again.
  });
  form.addEventListener("submit", () => (unsaved = false));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}

// A file goes up as the whole body, as it does through the API, so that it is streamed at both ends.
function audienceRequest({ file, sheet, encoding, columns, overwrite, kind }) {
  if (file) {
    const reading = { sheet: sheet.value, encoding: encoding.value, columns: columns.value, overwrite: overwrite.value };
    return { type: "application/octet-stream", body: file.files[0], query: { name: file.files[0].name, ...reading } };
  }
  const body = JSON.stringify({ subscribed_to: kind.value });
  return { type: "application/json", body, query: { name: `Subscribers to ${kind.value}` } };
}

function uploadAsBody(form) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [button, complaint] = [form.querySelector("button"), form.querySelector("[role=alert]")];
    const label = button.textContent;
    Object.assign(button, { disabled: true, textContent: "Working…" });
    try {
      const { type, body, query } = audienceRequest(form.elements);
      const headers = { "X-CSRF-Token": form.elements.csrf.value, "Content-Type": type };
      const response = await fetch(`${form.action}?${new URLSearchParams(query)}`, { method: "POST", headers, body });
      if (response.ok) return location.assign(response.url);
      complaint.textContent = parse(await response.text()).querySelector("[role=alert]").textContent;
    } catch {
      complaint.textContent = "The upload was cut short. Check the file's size and your connection, and try again.";
    } finally {
      Object.assign(button, { disabled: false, textContent: label });
    }
    complaint.hidden = false;
  });
}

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
loadFrames(document);
all("form[data-preview]").forEach(previewWhileTyping);
all("form[data-upload]").forEach(uploadAsBody);
keepLive();
