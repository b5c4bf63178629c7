// The Tidings inbox for browsers: `InboxClient`, and the <tidings-inbox> element that is built on it.

const PAGE = 20;
const SILENCE = 50_000; // The service speaks every 20 s, so a stream that is silent this long is dead.
const LONGEST_WAIT = 30_000;

export class InboxError extends Error {
  constructor(status, problem = {}) {
    super(problem.detail ?? `Tidings answered ${status}.`);
    this.name = "InboxError";
    this.status = status;
    this.code = problem.code;
  }
}

/**
 * One user's inbox, kept up to date. It fires `change` when `items`, `unread`, `connected` or `error`
 * change, and `item` (a CustomEvent) for each item that arrives.
 */
export class InboxClient extends EventTarget {
  items = []; // Newest first.
  unread = 0;
  loaded = false;
  connected = false;
  error = null;

  #url;
  #source;
  #token = null;
  #next = null;
  #lastId = "0";
  #running = null;

  /** `token` is a user token, or a function that gets one and is called again whenever it has expired. */
  constructor({ url, token }) {
    super();
    this.#url = String(url).replace(/\/+$/, "");
    this.#source = typeof token === "function" ? token : () => token;
  }

  get hasMore() {
    return this.#next !== null;
  }

  /** Load the newest items and follow the inbox, through any failure, until `stop`. */
  start() {
    if (!this.#running) this.#follow((this.#running = new AbortController()).signal);
    return this;
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
    this.#update({ connected: false });
  }

  /** One page, as the API gives it. It leaves `items` alone. */
  list({ limit = PAGE, cursor } = {}) {
    return this.#json("GET", `inbox?${new URLSearchParams(cursor ? { limit, cursor } : { limit })}`);
  }

  async loadMore() {
    if (!this.hasMore) return;
    const page = await this.list({ cursor: this.#next });
    this.#next = page.next;
    this.#update({ items: this.#with(page.items) });
  }

  async markRead(ids) {
    const chosen = [ids].flat();
    await this.#mark({ ids: chosen }, (item) => chosen.includes(item.id));
  }

  /** Only up to the newest item held, so that one which arrives meanwhile stays unread. */
  async markAllRead() {
    const newest = this.items[0]?.id;
    if (newest) await this.#mark({ up_to: newest }, (item) => item.id <= newest);
  }

  preferences() {
    return this.#json("GET", "preferences");
  }

  setPreferences(preferences) {
    return this.#json("PUT", "preferences", { preferences });
  }

  async devices() {
    return (await this.#json("GET", "devices?limit=100")).items;
  }

  addDevice(device) {
    return this.#json("POST", "devices", device);
  }

  async removeDevice(id) {
    await this.#fetch("DELETE", `devices/${encodeURIComponent(id)}`);
  }

  async #mark(body, isMarked) {
    const { unread } = await this.#json("POST", "inbox/read", body);
    const items = this.items.map((item) => (isMarked(item) ? { ...item, read: true } : item));
    // This reply may be older than the stream's last word on the count.
    this.#update(this.connected ? { items } : { items, unread });
  }

  async #follow(signal) {
    for (let failures = 0; !signal.aborted; failures++) {
      let error = null;
      try {
        if (!this.loaded) await this.#load();
        for await (const event of this.#events(signal)) {
          failures = 0;
          this.#take(event);
        }
      } catch (thrown) {
        error = thrown;
      }
      if (signal.aborted) return;
      this.#update({ connected: false, error });
      await pause(Math.min(500 * 2 ** failures, LONGEST_WAIT) * (0.5 + Math.random() / 2), signal);
    }
  }

  async #load() {
    const { items, next, unread } = await this.list();
    this.#next = next;
    this.#lastId = items[0]?.id ?? "0";
    this.#update({ items, unread, loaded: true, error: null });
  }

  // Not an EventSource, which cannot send a token except in the URL, where logs would keep it.
  async *#events(stopped) {
    stopped.throwIfAborted();
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    stopped.addEventListener("abort", hangUp);
    let watchdog = setTimeout(hangUp, SILENCE);
    try {
      const options = { headers: { "Last-Event-ID": this.#lastId }, signal: connection.signal };
      const response = await this.#fetch("GET", "inbox/stream?unread=true", options);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        clearTimeout(watchdog);
        watchdog = setTimeout(hangUp, SILENCE);
        const blocks = (rest + chunk.value).split("\n\n");
        rest = blocks.pop();
        yield* blocks.map(parseEvent).filter((event) => event.data);
      }
    } finally {
      clearTimeout(watchdog);
      stopped.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  #take(event) {
    const data = JSON.parse(event.data);
    if (event.event === "unread") {
      // `ids` holds only the newest, and says nothing of items older than those.
      const oldest = data.ids.length < data.unread ? data.ids.at(-1) : "";
      const items = this.items.map((item) => (item.id < oldest ? item : { ...item, read: !data.ids.includes(item.id) }));
      this.#update({ items, unread: data.unread, connected: true, error: null });
    } else if (!event.event) {
      this.#lastId = data.id;
      this.#update({ items: this.#with([data]) });
      this.dispatchEvent(new CustomEvent("item", { detail: data }));
    }
  }

  #with(more) {
    const byId = new Map([...this.items, ...more].map((item) => [item.id, item]));
    return [...byId.values()].sort((a, b) => (a.id < b.id ? 1 : -1));
  }

  #update(changes) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }

  async #json(method, path, body) {
    const headers = body && { "Content-Type": "application/json" };
    // keepalive lets "mark read" finish although the click that caused it leaves the page.
    const options = body && { headers, body: JSON.stringify(body), keepalive: path === "inbox/read" };
    return (await this.#fetch(method, path, options)).json();
  }

  async #fetch(method, path, options = {}, mayRenew = true) {
    this.#token ??= await this.#source();
    const headers = { ...options.headers, Authorization: `Bearer ${this.#token}` };
    const response = await fetch(`${this.#url}/v1/me/${path}`, { ...options, method, headers });
    if (response.ok) return response;
    const problem = await response.json().catch(() => undefined);
    if (response.status === 401) this.#token = null;
    if (response.status === 401 && mayRenew) return this.#fetch(method, path, options, false);
    throw new InboxError(response.status, problem);
  }
}

function parseEvent(block) {
  return Object.fromEntries(block.split("\n").map((line) => line.match(/^([^:]*):? ?(.*)$/s).slice(1)));
}

function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, milliseconds);
    signal.addEventListener("abort", done);
  });
}

const STYLE = `
  :host {
    display: inline-block; position: relative;
    --accent: var(--tidings-accent, #0b6b63); --card: #fff; --text: #1d1f21; --quiet: #5f6368; --line: #e2e2dd;
  }
  :host([theme="dark"]) {
    --accent: var(--tidings-accent, #5ccfc0); --card: #1b1e21; --text: #e7e9ea; --quiet: #9fa6ad; --line: #2e3338;
  }
  @media (prefers-color-scheme: dark) {
    :host(:not([theme="light"])) {
      --accent: var(--tidings-accent, #5ccfc0); --card: #1b1e21; --text: #e7e9ea; --quiet: #9fa6ad; --line: #2e3338;
    }
  }
  * { box-sizing: border-box; }
  [hidden] { display: none !important; }
  :focus-visible { outline: 2px solid var(--accent); outline-offset: -2px; }
  button { border: 0; background: none; color: inherit; font: inherit; cursor: pointer; }
  #bell { position: relative; display: grid; place-items: center; width: 44px; height: 44px; padding: 0; border-radius: 50%; }
  #bell:hover, #bell[aria-expanded="true"], .item:hover { background: #8882; }
  #count {
    position: absolute; top: 3px; left: 23px; min-width: 18px; padding: 0 5px; border-radius: 9px;
    background: #c92a37; color: #fff; font: 600 11px/18px system-ui, sans-serif;
  }
  #panel {
    position: absolute; z-index: 1000; top: calc(100% + 4px); right: 0; width: min(380px, 100vw - 16px);
    border: 1px solid var(--line); border-radius: 12px; background: var(--card); color: var(--text);
    box-shadow: 0 10px 32px #0003; font: 14px/1.45 system-ui, sans-serif; text-align: start; overflow: hidden;
  }
  #top { display: flex; align-items: center; justify-content: space-between; height: 48px; padding: 0 8px 0 16px; }
  h2 { margin: 0; font-size: 15px; }
  #all, #more { padding: 8px; color: var(--accent); font-weight: 500; }
  #more { width: 100%; padding: 12px; border-top: 1px solid var(--line); }
  #scroll { max-height: min(440px, 70vh); overflow-y: auto; overscroll-behavior: contain; }
  ul { margin: 0; padding: 0; list-style: none; }
  .item {
    position: relative; display: grid; gap: 2px; width: 100%; padding: 12px 16px 12px 32px; text-align: start;
    border-top: 1px solid var(--line); color: inherit; text-decoration: none; overflow-wrap: anywhere;
  }
  .unread::before {
    content: ""; position: absolute; top: 18px; left: 14px; width: 8px; height: 8px; border-radius: 50%;
    background: var(--accent);
  }
  .unread .title { font-weight: 600; }
  .text { color: var(--quiet); white-space: pre-line; }
  time { color: var(--quiet); font-size: 12px; }
  #note { margin: 0; padding: 24px 16px; border-top: 1px solid var(--line); color: var(--quiet); text-align: center; }
  .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
`;

const LABELS = {
  title: "Notifications",
  unread: "unread",
  markAll: "Mark all as read",
  more: "Show older",
  empty: "Nothing here yet.",
  loading: "Loading…",
  offline: "Cannot connect. Trying again…",
};

// Built from nodes and never from markup, so that item text stays text and Trusted Types pages accept it.
function node(tag, attributes = {}, ...children) {
  const drawn = tag === "svg" || tag === "path";
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

function bellIcon() {
  const pen = { fill: "none", stroke: "currentColor", "stroke-width": 1.8, "stroke-linecap": "round" };
  const outline = "M4.5 17.5h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5a2.6 2.6 0 0 0 4 0";
  const path = node("path", { d: outline, "stroke-linejoin": "round", ...pen });
  return node("svg", { viewBox: "0 0 24 24", width: 24, height: 24, "aria-hidden": true }, path);
}

function safeLink(url) {
  try {
    const { protocol, href } = new URL(url, document.baseURI);
    return url && ["https:", "http:", "mailto:", "tel:"].includes(protocol) ? href : null;
  } catch {
    return null;
  }
}

function ago(moment, language) {
  const seconds = Math.min(0, (Date.parse(moment) - Date.now()) / 1000);
  const [unit, length] = Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, n]) => -seconds >= n) ?? [];
  const format = new Intl.RelativeTimeFormat(Intl.RelativeTimeFormat.supportedLocalesOf(language), { numeric: "auto" });
  return unit ? format.format(Math.trunc(seconds / length), unit) : format.format(0, "second");
}

/** Attributes: `token-url` or `token`, `url` and `theme`. Properties: `getToken`, `labels` and `client`. */
export class TidingsInbox extends (globalThis.HTMLElement ?? class {}) {
  static observedAttributes = ["url", "token", "token-url"];

  client = null;
  #getToken = null;
  #labels = LABELS;
  #rows = new Map(); // By item id. Rows are kept between renders, so that focus stays where it is.

  constructor() {
    super();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    const bell = { id: "bell", part: "bell", type: "button", "aria-expanded": false, "aria-controls": "panel" };
    this.shadowRoot.append(
      node("button", bell, bellIcon(), node("span", { id: "count", part: "count", hidden: "" })),
      node("span", { id: "news", class: "unseen", role: "status" }),
      node(
        "div",
        { id: "panel", part: "panel", role: "dialog", "aria-labelledby": "title", tabindex: -1, hidden: "" },
        node("div", { id: "top" }, node("h2", { id: "title" }), node("button", { id: "all", type: "button" })),
        node("div", { id: "scroll" }, node("ul", { id: "list" }), node("button", { id: "more", type: "button" })),
        node("p", { id: "note" }),
      ),
    );
    this.#part("bell").onclick = () => this.#show(this.#part("panel").hidden);
    this.#part("all").onclick = () => this.#fromPanel(this.client.markAllRead());
    this.#part("more").onclick = () => this.#fromPanel(this.client.loadMore());
    this.addEventListener("keydown", (event) => this.#onKey(event));
    // A page may set these before this module has loaded, which hides the setters.
    for (const name of ["getToken", "labels"].filter((each) => Object.hasOwn(this, each))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  get getToken() {
    return this.#getToken;
  }

  set getToken(source) {
    this.#getToken = source;
    this.#restart();
  }

  get labels() {
    return this.#labels;
  }

  set labels(changes) {
    this.#labels = { ...LABELS, ...changes };
    this.#render();
  }

  connectedCallback() {
    for (const type of ["pointerdown", "focusin"]) document.addEventListener(type, this.#onOutside);
    addEventListener("resize", this.#keepOnScreen);
    this.#restart();
  }

  disconnectedCallback() {
    removeEventListener("resize", this.#keepOnScreen);
    for (const type of ["pointerdown", "focusin"]) document.removeEventListener(type, this.#onOutside);
    this.#restart();
  }

  attributeChangedCallback() {
    this.#restart();
  }

  #part(id) {
    return this.shadowRoot.getElementById(id);
  }

  // Changes come several at a time, so only the last new client is started.
  #restart() {
    this.client?.stop();
    const url = this.getAttribute("url") ?? import.meta.url.replace(/\/[^/]*$/, "");
    const token = this.#getToken ?? (this.hasAttribute("token-url") ? () => this.#fetchToken() : this.getAttribute("token"));
    const client = (this.client = token && this.isConnected ? new InboxClient({ url, token }) : null);
    client?.addEventListener("change", () => this.#render());
    client?.addEventListener("item", ({ detail }) => {
      this.#part("news").textContent = detail.title ?? detail.text;
      this.#emit("tidings-item", detail);
    });
    this.#render();
    queueMicrotask(() => this.client === client && client?.start());
  }

  async #fetchToken() {
    const response = await fetch(this.getAttribute("token-url"), { cache: "no-store" });
    if (!response.ok) throw new Error(`The inbox's token-url answered ${response.status}.`);
    return (await response.json()).token;
  }

  #emit(type, detail) {
    return this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true, cancelable: true }));
  }

  // The button that was pressed may vanish, and focus must not vanish with it.
  #fromPanel(action) {
    this.#part("panel").focus();
    action.catch((error) => this.#emit("tidings-error", error));
  }

  #onOutside = (event) => {
    if (!event.composedPath().includes(this)) this.#show(false);
  };

  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape" && !this.#part("panel").hidden) {
      this.#show(false);
      this.#part("bell").focus();
    } else if (step) {
      event.preventDefault();
      this.#show(true);
      const items = [...this.shadowRoot.querySelectorAll(".item")];
      items[Math.max(0, items.indexOf(this.shadowRoot.activeElement) + step)]?.focus();
    }
  }

  #show(open) {
    this.#part("panel").hidden = !open;
    this.#part("bell").setAttribute("aria-expanded", open);
    if (!open) return;
    this.#render();
    this.#keepOnScreen();
  }

  #keepOnScreen = () => {
    const panel = this.#part("panel");
    panel.style.translate = "";
    panel.style.translate = `${Math.max(0, 8 - panel.getBoundingClientRect().left)}px`;
  };

  #render() {
    const { items = [], unread = 0, hasMore, loaded, error } = this.client ?? {};
    const labels = this.#labels;
    const say = (id, text) => Object.assign(this.#part(id), { textContent: text || "", hidden: !text });
    this.#part("bell").setAttribute("aria-label", unread ? `${labels.title}, ${unread} ${labels.unread}` : labels.title);
    say("count", unread > 99 ? "99+" : unread);
    say("title", labels.title);
    say("all", unread && labels.markAll);
    say("more", hasMore && labels.more);
    say("note", error ? labels.offline : !items.length && (loaded ? labels.empty : labels.loading));
    this.#renderRows(items);
  }

  #renderRows(items) {
    const list = this.#part("list");
    const language = this.closest("[lang]")?.lang.replace("_", "-") || navigator.language;
    this.#rows = new Map(items.map((item) => [item.id, this.#rows.get(item.id) ?? this.#row(item)]));
    items.forEach((item, index) => {
      const row = this.#rows.get(item.id);
      row.firstChild.classList.toggle("unread", !item.read);
      row.querySelector(".unseen").textContent = item.read ? "" : this.#labels.unread;
      row.querySelector("time").textContent = ago(item.created_at, language);
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    });
    while (list.children.length > items.length) list.lastChild.remove();
  }

  #row(item) {
    const href = safeLink(item.url);
    const control = node(
      href ? "a" : "button",
      { class: "item", part: "item", ...(href ? { href } : { type: "button" }) },
      node("span", { class: "unseen" }),
      item.title && node("span", { class: "title", dir: "auto" }, item.title),
      item.text && node("span", { class: item.title ? "text" : "title", dir: "auto" }, item.text),
      node("time", { datetime: item.created_at }),
    );
    control.onclick = (event) => {
      this.client.markRead(item.id).catch((error) => this.#emit("tidings-error", error));
      if (!this.#emit("tidings-open", item)) event.preventDefault();
    };
    return node("li", {}, control);
  }
}

if (globalThis.customElements && !customElements.get("tidings-inbox")) customElements.define("tidings-inbox", TidingsInbox);
