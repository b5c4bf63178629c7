// The Tidings inbox for browsers: `InboxClient`, and the <tidings-inbox> element that is built on it.

const PAGE = 20;
const SILENCE = 50_000; // The service speaks every 20 s, so a stream that is silent this long is dead.
const PATIENCE = 15_000; // For a token, and for a reply.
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
 *
 * A token does not say whose it is, so the service is asked about each new one. When the inbox's `owner` changes, or
 * no good token is left, all that is held is dropped, and so is any reply that was meant for the owner before.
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
  #owner = null;
  #renewal = null;
  #next = null;
  #lastId = "0";
  #unsent = new UnsentReads();
  #running = null; // Aborted by `stop`.
  #turn = null; // Aborted to end the present connection, or the wait for the next.

  /** `token` is a user token, or a function that gets one for whoever is signed in, and null if nobody is. */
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
    if (this.#running) return this;
    const { signal } = (this.#running = new AbortController());
    // Someone else may have signed in while the page was out of sight, and the tab with the stream may be frozen.
    globalThis.document?.addEventListener("visibilitychange", () => document.hidden || this.refresh(), { signal });
    globalThis.addEventListener?.("online", () => this.refresh(), { signal });
    globalThis.addEventListener?.("pagehide", () => this.#turn.abort(), { signal });
    this.#follow(signal);
    return this;
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
    this.#turn?.abort();
    this.#update({ connected: false });
  }

  /** Ask again who is signed in, and reconnect. If that cannot be learnt, the token in hand is kept. */
  async refresh() {
    await this.#renew().catch(() => {});
    this.#turn?.abort();
  }

  /** One page, as the API gives it. It leaves `items` alone. */
  list({ limit = PAGE, cursor, archived } = {}) {
    const query = { limit, ...(cursor && { cursor }), ...(archived && { archived }) };
    return this.#json("GET", `inbox?${new URLSearchParams(query)}`);
  }

  async loadMore() {
    if (!this.hasMore) return;
    const page = await this.list({ cursor: this.#next });
    this.#next = page.next;
    this.#update({ items: this.#with(page.items) });
  }

  markRead(ids) {
    return this.#mark({ ids: [ids].flat() });
  }

  /** Only up to the newest item held, so that one which arrives meanwhile stays unread. */
  async markAllRead() {
    if (this.items.length) await this.#mark({ up_to: this.items[0].id });
  }

  /** For a push that was opened. Its item, if it has one, is then read too. */
  async markNotificationRead(id) {
    await this.#json("POST", `notifications/${encodeURIComponent(id)}/read`);
  }

  markUnread(ids) {
    return this.#change("POST", "inbox/unread", ids, (item) => [{ ...item, read: false }]);
  }

  /** They leave `items`, and count as read. `list({ archived: true })` has them. */
  archive(ids) {
    return this.#change("POST", "inbox/archive", ids, () => []);
  }

  async unarchive(ids) {
    await this.#change("POST", "inbox/unarchive", ids, (item) => [item]);
    const page = await this.list({ limit: Math.min(this.items.length + PAGE, 1000) });
    this.#next = page.next;
    this.#update({ items: this.#with(page.items) });
  }

  preferences() {
    return this.#json("GET", "preferences");
  }

  setPreferences(preferences) {
    return this.#json("PUT", "preferences", { preferences });
  }

  async topics() {
    const all = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await this.#json("GET", `topics?${new URLSearchParams({ limit: 1000, ...(cursor && { cursor }) })}`);
      all.push(...page.items);
      cursor = page.next;
    }
    return all;
  }

  muteTopic(name, muted = true) {
    return this.#json("PUT", `topics/${encodeURIComponent(name)}`, { muted });
  }

  async leaveTopic(name) {
    await this.#json("DELETE", `topics/${encodeURIComponent(name)}`);
  }

  async devices() {
    return (await this.#json("GET", "devices?limit=100")).items;
  }

  addDevice(device) {
    return this.#json("POST", "devices", device);
  }

  async removeDevice(id) {
    await this.#json("DELETE", `devices/${encodeURIComponent(id)}`);
  }

  async #mark(read) {
    if (!this.#owner) await this.#renew();
    this.#unsent.add(this.#owner, read);
    try {
      await this.#sendRead(read);
    } catch (error) {
      if (this.connected) this.#turn.abort(); // Each connection begins by sending what is unsent.
      throw error;
    }
  }

  // `changed` gives what takes each item's place.
  async #change(method, path, given, changed) {
    const ids = [given].flat();
    const { unread } = await this.#json(method, path, { ids });
    this.#marked(this.items.flatMap((item) => (ids.includes(item.id) ? changed(item) : [item])), unread);
  }

  // A reply may be older than the stream's last word on the count.
  #marked(items, unread) {
    this.#update(this.connected ? { items } : { items, unread });
  }

  async #sendRead(read) {
    const owner = this.#owner;
    const { unread } = await this.#json("POST", "inbox/read", read).catch((error) => {
      if ([400, 413, 422].includes(error.status)) this.#unsent.delete(owner, read); // It would never be taken.
      throw error;
    });
    this.#unsent.delete(owner, read);
    const isRead = ({ id }) => (read.ids ? read.ids.includes(id) : id <= read.up_to);
    this.#marked(this.items.map((item) => (isRead(item) ? { ...item, read: true } : item)), unread);
  }

  async #follow(stopped) {
    for (let failures = 0; !stopped.aborted; failures++) {
      const turn = (this.#turn = new AbortController());
      let error = null;
      try {
        if (!this.#token) await this.#renew();
        for (const read of this.#unsent.of(this.#owner)) await this.#sendRead(read);
        await this.#listen(turn);
      } catch (thrown) {
        if (!turn.signal.aborted) error = thrown;
      }
      turn.abort();
      if (stopped.aborted) return;
      if (this.connected) failures = 0;
      const { signal } = (this.#turn = new AbortController());
      this.#update({ connected: false, error: error ?? this.error });
      await pause(Math.min(500 * 2 ** failures, LONGEST_WAIT) * (0.5 + Math.random() / 2), signal);
    }
  }

  /**
   * Until `turn` is aborted. Browsers allow few connections to a host, so the tabs that show one inbox share a stream.
   * Each opens its own and passes on what it hears, and hangs up once it hears from a stream that was opened later.
   * A tab ends its turn, and so opens another, if that stream ends, falls silent, or began after an item that it lacks.
   */
  async #listen(turn) {
    const { signal } = turn;
    const hangUp = () => turn.abort();
    // Not an EventSource, which cannot send a token except in the URL, where logs would keep it.
    const options = { headers: { "Last-Event-ID": this.#lastId }, signal };
    const response = await this.#fetch("GET", "inbox/stream?unread=true", options);
    signal.throwIfAborted();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const tabs = new BroadcastChannel(`tidings ${this.#url} ${this.#owner}`);
    const mine = Date.now() + Math.random();
    let [latest, watchdog] = [mine, setTimeout(hangUp, SILENCE)];
    signal.addEventListener("abort", () => {
      clearTimeout(watchdog);
      tabs.postMessage({ opened: mine, ended: true });
      tabs.close();
    });

    const hear = ({ opened, ended, after, events }) => {
      if (opened < latest) return;
      if (ended || after > this.#lastId) return hangUp();
      if (opened > latest) reader.cancel().catch(() => {});
      clearTimeout(watchdog);
      [latest, watchdog] = [opened, setTimeout(hangUp, SILENCE)];
      for (const event of events) if (!signal.aborted) this.#take(event);
    };
    tabs.onmessage = ({ data }) => hear(data);
    for await (const events of eventsFrom(reader)) {
      signal.throwIfAborted();
      const news = { opened: mine, after: this.#lastId, events };
      tabs.postMessage(news);
      hear(news);
    }
    if (latest > mine) await aborted(signal);
  }

  #take(event) {
    const data = JSON.parse(event.data);
    if (event.event === "unread") {
      // `ids` holds only the newest, and says nothing of items older than those.
      const oldest = data.ids.length < data.unread ? data.ids.at(-1) : "";
      const shown = this.items.filter((item) => !data.archived?.includes(item.id));
      const items = shown.map((item) => (item.id < oldest ? item : { ...item, read: !data.ids.includes(item.id) }));
      this.#update({ items, unread: data.unread, connected: true, error: null });
    } else if (!event.event && data.id > this.#lastId) {
      this.#lastId = data.id;
      if (data.archived) return;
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

  // Callers that need a token at the same time share one request for it.
  #renew() {
    return (this.#renewal ??= this.#signIn().finally(() => (this.#renewal = null)));
  }

  async #signIn() {
    try {
      const token = await inTime(this.#source(), "The request for a token");
      if (!token) throw new InboxError(401, { code: "signed_out", detail: "Nobody is signed in." });
      const page = await (await this.#request(token, "GET", `inbox?limit=${PAGE}`)).json();
      this.#token = token;
      if (page.owner !== this.#owner) this.#replace(page);
    } catch (error) {
      if (error?.status === 401) this.#token = null;
      if (!this.#token) this.#replace({ error });
      throw error;
    }
  }

  #replace({ owner = null, items = [], next = null, unread = 0, error = null }) {
    if (this.#owner) this.#turn?.abort();
    [this.#owner, this.#next, this.#lastId] = [owner, next, items[0]?.id ?? "0"];
    this.#update({ items, unread, error, loaded: owner !== null, connected: false });
  }

  async #json(method, path, body) {
    if (!this.#owner) await this.#renew();
    const owner = this.#owner;
    const headers = body && { "Content-Type": "application/json" };
    // keepalive lets "mark read" finish although the click that caused it leaves the page.
    const options = body && { headers, body: JSON.stringify(body), keepalive: path === "inbox/read" };
    const response = await this.#fetch(method, path, options);
    const reply = response.status === 204 ? undefined : await response.json();
    this.#checkOwner(owner);
    return reply;
  }

  async #fetch(method, path, options, mayRenew = true) {
    const owner = this.#owner;
    if (!this.#token) await this.#renew();
    this.#checkOwner(owner);
    const token = this.#token;
    try {
      return await this.#request(token, method, path, options);
    } catch (error) {
      if (error.status !== 401) throw error;
      if (this.#token === token) this.#token = null;
      this.#checkOwner(owner);
      if (!mayRenew) throw error;
      return this.#fetch(method, path, options, false);
    }
  }

  #checkOwner(owner) {
    if (owner === this.#owner) return;
    throw new InboxError(409, { code: "user_changed", detail: "The user who asked for this is no longer signed in." });
  }

  async #request(token, method, path, options = {}) {
    const headers = { ...options.headers, Authorization: `Bearer ${token}` };
    const signal = options.signal ?? AbortSignal.timeout(PATIENCE); // The stream has its own, since its body never ends.
    const request = fetch(`${this.#url}/v1/me/${path}`, { ...options, method, headers, signal });
    const response = await inTime(request, "The request to Tidings");
    if (!response.ok) throw new InboxError(response.status, await response.json().catch(() => undefined));
    return response;
  }
}

/** Requests to mark items read that have had no answer yet. They are stored, since a click often leaves the page. */
class UnsentReads {
  #keys = new Set();

  add(owner, read) {
    const key = this.#key(owner, read);
    this.#keys.add(key);
    withStorage((storage) => storage.setItem(key, ""));
  }

  delete(owner, read) {
    const key = this.#key(owner, read);
    this.#keys.delete(key);
    withStorage((storage) => storage.removeItem(key));
  }

  of(owner) {
    const start = this.#key(owner);
    const keys = new Set([...this.#keys, ...(withStorage(Object.keys) ?? [])]);
    return [...keys].filter((key) => key.startsWith(start)).map((key) => JSON.parse(key.slice(start.length)));
  }

  // A key for each request, so that two tabs never overwrite each other's.
  #key(owner, read) {
    return `tidings-read ${owner} ${read ? JSON.stringify(read) : ""}`;
  }
}

function withStorage(use) {
  try {
    return use(document.defaultView.localStorage);
  } catch {
    return null; // It is forbidden or full, or this is no browser.
  }
}

// The events of each chunk together. A chunk that has none still shows that the stream is alive.
async function* eventsFrom(reader) {
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    yield blocks.map(parseEvent).filter((event) => event.data);
  }
}

function parseEvent(block) {
  return Object.fromEntries(block.split("\n").map((line) => line.match(/^([^:]*):? ?(.*)$/s).slice(1)));
}

function inTime(promise, what) {
  return new Promise((resolve, reject) => {
    const late = () => reject(new DOMException(`${what} had no answer in ${PATIENCE / 1000} s.`, "TimeoutError"));
    const timer = setTimeout(late, PATIENCE);
    Promise.resolve(promise).then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function aborted(signal) {
  return new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", resolve)));
}

function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds);
    aborted(signal).then(() => resolve(clearTimeout(timer)));
  });
}

const MARGIN = 8; // Between the panel and the edges of the window.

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
    position: absolute; top: 3px; inset-inline-end: 2px; min-width: 18px; padding: 0 5px; border-radius: 9px;
    background: #c92a37; color: #fff; font: 600 11px/18px system-ui, sans-serif;
  }
  #panel {
    position: fixed; z-index: 1000; inset: auto; display: flex; flex-direction: column; margin: 0; padding: 0;
    width: min(380px, 100% - ${2 * MARGIN}px); white-space: normal;
    border: 1px solid var(--line); border-radius: 12px; background: var(--card); color: var(--text);
    box-shadow: 0 10px 32px #0003; font: 14px/1.45 system-ui, sans-serif; text-align: start; overflow: hidden;
  }
  #top { display: flex; flex: none; align-items: center; justify-content: space-between; min-height: 48px; padding-inline: 16px 8px; }
  h2 { margin: 0; font-size: 15px; }
  #all, #more { padding: 8px; color: var(--accent); font-weight: 500; }
  #all { text-align: end; }
  #more { width: 100%; padding: 12px; border-top: 1px solid var(--line); }
  #scroll { max-height: 440px; overflow-y: auto; overscroll-behavior: contain; }
  ul { margin: 0; padding: 0; list-style: none; }
  .item {
    position: relative; display: grid; gap: 2px; width: 100%; padding-block: 12px; padding-inline: 32px 16px;
    text-align: start; border-top: 1px solid var(--line); color: inherit; text-decoration: none; overflow-wrap: anywhere;
  }
  .unread::before {
    content: ""; position: absolute; top: 18px; inset-inline-start: 14px; width: 8px; height: 8px; border-radius: 50%;
    background: var(--accent);
  }
  li { position: relative; }
  .actions { position: absolute; bottom: 4px; inset-inline-end: 8px; display: flex; }
  .actions button { display: grid; place-items: center; width: 32px; height: 32px; padding: 0; border-radius: 50%; color: var(--quiet); }
  .actions button:hover { background: #8883; }
  .title, .text { justify-self: start; }
  .unread .title { font-weight: 600; }
  .text { color: var(--quiet); white-space: pre-line; }
  time { color: var(--quiet); font-size: 12px; }
  #note { margin: 0; padding: 24px 16px; border-top: 1px solid var(--line); color: var(--quiet); text-align: center; }
  .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
`;

const LABEL_NAMES = ["title", "unread", "markAll", "more", "empty", "loading", "offline", "signedOut", "markUnread", "archive"];

// In the order of LABEL_NAMES. All but the English are model-translated, and no native speaker has checked them.
const LABELS = {
  en: ["Notifications", "unread", "Mark all as read", "Show older", "Nothing here yet.", "Loading…",
    "Cannot connect. Trying again…", "Sign in to see your notifications.",
    "Mark as unread", "Archive"],
  ar: ["الإشعارات", "غير مقروء", "تحديد الكل كمقروء", "عرض الأقدم", "لا يوجد شيء بعد.", "جارٍ التحميل…",
    "تعذّر الاتصال. جارٍ إعادة المحاولة…", "سجّل الدخول لعرض إشعاراتك.",
    "تحديد كغير مقروء", "أرشفة"],
  de: ["Benachrichtigungen", "ungelesen", "Alle als gelesen markieren", "Ältere anzeigen", "Noch nichts da.", "Wird geladen…",
    "Keine Verbindung. Neuer Versuch läuft…", "Melden Sie sich an, um Ihre Benachrichtigungen zu sehen.",
    "Als ungelesen markieren", "Archivieren"],
  es: ["Notificaciones", "sin leer", "Marcar todo como leído", "Mostrar anteriores", "Aún no hay nada.", "Cargando…",
    "No se puede conectar. Reintentando…", "Inicia sesión para ver tus notificaciones.",
    "Marcar como no leído", "Archivar"],
  fr: ["Notifications", "à lire", "Tout marquer comme lu", "Afficher les précédentes", "Rien pour le moment.", "Chargement…",
    "Connexion impossible. Nouvel essai…", "Connectez-vous pour voir vos notifications.",
    "Marquer comme non lu", "Archiver"],
  it: ["Notifiche", "da leggere", "Segna tutte come lette", "Mostra le precedenti", "Ancora niente.", "Caricamento…",
    "Impossibile connettersi. Nuovo tentativo…", "Accedi per vedere le tue notifiche.",
    "Segna come da leggere", "Archivia"],
  ja: ["通知", "未読", "すべて既読にする", "以前の通知を表示", "通知はまだありません。", "読み込み中…",
    "接続できません。再試行しています…", "通知を見るにはログインしてください。",
    "未読にする", "アーカイブ"],
  ko: ["알림", "읽지 않음", "모두 읽음으로 표시", "이전 알림 보기", "아직 알림이 없습니다.", "불러오는 중…",
    "연결할 수 없습니다. 다시 시도하는 중…", "알림을 보려면 로그인하세요.",
    "읽지 않음으로 표시", "보관"],
  nl: ["Meldingen", "ongelezen", "Alles als gelezen markeren", "Oudere tonen", "Nog niets te zien.", "Laden…",
    "Geen verbinding. We proberen het opnieuw…", "Log in om je meldingen te zien.",
    "Als ongelezen markeren", "Archiveren"],
  pl: ["Powiadomienia", "do przeczytania", "Oznacz wszystkie jako przeczytane", "Pokaż starsze", "Na razie nic tu nie ma.",
    "Wczytywanie…", "Brak połączenia. Ponawiamy próbę…", "Zaloguj się, aby zobaczyć powiadomienia.",
    "Oznacz jako nieprzeczytane", "Archiwizuj"],
  pt: ["Notificações", "para ler", "Marcar tudo como lido", "Mostrar anteriores", "Ainda não há nada.", "Carregando…",
    "Sem conexão. Tentando novamente…", "Entre para ver suas notificações.",
    "Marcar como não lida", "Arquivar"],
  ru: ["Уведомления", "не прочитано", "Отметить все как прочитанные", "Показать более ранние", "Пока ничего нет.", "Загрузка…",
    "Нет соединения. Повторяем попытку…", "Войдите, чтобы увидеть уведомления.",
    "Отметить как непрочитанное", "В архив"],
  zh: ["通知", "未读", "全部标为已读", "显示更早的通知", "暂无通知。", "正在加载…", "无法连接，正在重试…", "请登录以查看通知。",
    "标为未读", "归档"],
};

// The page's language where the element is, if it can be read, and else the browser's.
function localeAt(element) {
  const marked = element.closest("[lang]");
  const host = element.getRootNode().host;
  if (!marked && host) return localeAt(host);
  try {
    // Servers often print their own locale here, such as en_US.UTF-8.
    return new Intl.Locale(marked.getAttribute("lang").trim().split(/[.@]/)[0].replaceAll("_", "-"));
  } catch {
    return new Intl.Locale(new Intl.DateTimeFormat().resolvedOptions().locale);
  }
}

function labelsIn(locale) {
  const { language, script } = locale.maximize();
  const isWrittenAlike = script === new Intl.Locale(language ?? "en").maximize().script;
  const words = (isWrittenAlike && LABELS[language]) || LABELS.en;
  return Object.fromEntries(LABEL_NAMES.map((name, index) => [name, words[index]]));
}

// Built from nodes and never from markup, so that item text stays text and Trusted Types pages accept it.
function node(tag, attributes = {}, ...children) {
  const drawn = tag === "svg" || tag === "path";
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

const OUTLINES = {
  bell: "M4.5 17.5h15L18 14.5V10a6 6 0 0 0-12 0v4.5zM10 20.5a2.6 2.6 0 0 0 4 0",
  markUnread: "M4 6.5h16v11H4zM4 7l8 6.5L20 7",
  archive: "M3.5 5h17v4h-17zM5 9v10h14V9M10 13h4",
};

function icon(name, size) {
  const pen = { fill: "none", stroke: "currentColor", "stroke-width": 1.8, "stroke-linecap": "round" };
  const path = node("path", { d: OUTLINES[name], "stroke-linejoin": "round", ...pen });
  return node("svg", { viewBox: "0 0 24 24", width: size, height: size, "aria-hidden": true }, path);
}

function safeLink(url) {
  try {
    const { protocol, href } = new URL(url, document.baseURI);
    return url && ["https:", "http:", "mailto:", "tel:"].includes(protocol) ? href : null;
  } catch {
    return null;
  }
}

function ago(moment, locale) {
  const seconds = Math.min(0, (Date.parse(moment) - Date.now()) / 1000);
  const [unit, length] = Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, n]) => -seconds >= n) ?? [];
  const format = new Intl.RelativeTimeFormat(locale, { numeric: "auto" });
  return unit ? format.format(Math.trunc(seconds / length), unit) : format.format(0, "second");
}

/** Attributes: `token-url` or `token`, `url` and `theme`. Properties: `getToken`, `labels` and `client`. */
export class TidingsInbox extends (globalThis.HTMLElement ?? class {}) {
  static observedAttributes = ["url", "token", "token-url"];

  client = null;
  #getToken = null;
  #ownLabels = {};
  #attached = null; // Aborted when the element leaves its page.
  #lastError = null;
  #languageWatch = new MutationObserver(() => this.#render());
  #rows = new Map(); // By item id. Rows are kept between renders, so that focus stays where it is.

  constructor() {
    super();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    this.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
    const bell = { id: "bell", part: "bell", type: "button", "aria-expanded": false, "aria-controls": "panel" };
    this.shadowRoot.append(
      node("button", bell, icon("bell", 24), node("span", { id: "count", part: "count", hidden: "" })),
      node("span", { id: "news", class: "unseen", role: "status" }),
      node(
        "div",
        { id: "panel", part: "panel", role: "dialog", "aria-labelledby": "title", tabindex: -1, popover: "manual", hidden: "" },
        node("div", { id: "top" }, node("h2", { id: "title" }), node("button", { id: "all", type: "button" })),
        node("div", { id: "scroll" }, node("ul", { id: "list" }), node("button", { id: "more", type: "button" })),
        node("p", { id: "note", dir: "auto" }),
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
    return { ...labelsIn(localeAt(this)), ...this.#ownLabels };
  }

  set labels(changes) {
    this.#ownLabels = { ...changes };
    this.#render();
  }

  connectedCallback() {
    const { signal } = (this.#attached = new AbortController());
    for (const type of ["pointerdown", "focusin"]) document.addEventListener(type, this.#onOutside, { signal });
    for (const type of ["resize", "scroll"]) addEventListener(type, () => this.#place(), { signal, capture: true });
    this.#languageWatch.observe(document, { attributeFilter: ["lang"], subtree: true });
    this.#restart();
  }

  disconnectedCallback() {
    this.#attached.abort();
    this.#languageWatch.disconnect();
    this.#show(false);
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
    client?.addEventListener("change", () => this.client === client && this.#onChange());
    client?.addEventListener("item", ({ detail }) => {
      this.#part("news").textContent = detail.title ?? detail.text;
      this.#emit("tidings-item", detail);
    });
    this.#render();
    queueMicrotask(() => this.client === client && client?.start());
  }

  async #fetchToken() {
    // The client gives up first, and says why. This only frees the connection.
    const signal = AbortSignal.timeout(2 * PATIENCE);
    const response = await fetch(this.getAttribute("token-url"), { cache: "no-store", signal });
    const isSignInPage = response.redirected && response.headers.get("Content-Type")?.includes("html");
    if (response.status === 401 || response.status === 403 || isSignInPage) return null;
    if (!response.ok) throw new Error(`The inbox's token-url answered ${response.status}.`);
    const { token, detail = "" } = await response.json();
    if (token === undefined) throw new Error(`The inbox's token-url answered without a token. ${detail}`.trim());
    return token;
  }

  // A failure that goes on is reported once, and not at each try.
  #onChange() {
    const { error } = this.client;
    const isNew = error && error.message !== this.#lastError?.message;
    this.#lastError = error;
    this.#render();
    if (isNew && error.code !== "signed_out") this.#emit("tidings-error", error);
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

  // As a popover, the panel lies above the page, where no ancestor can clip or move it.
  #show(open) {
    const panel = this.#part("panel");
    if (open !== panel.hidden) return;
    panel.hidden = !open;
    if (this.isConnected) panel.togglePopover?.(open);
    this.#part("bell").setAttribute("aria-expanded", open);
    if (!open) return;
    this.#render();
    this.#place();
    this.client?.refresh();
  }

  // On the side of the bell that has more room, and within the window.
  #place() {
    const panel = this.#part("panel");
    if (panel.hidden) return;
    // Measured at its two extremes, since scroll bars and a phone's tool bars take part of the window.
    Object.assign(panel.style, { left: "auto", right: 0, top: "auto", bottom: 0 });
    const end = panel.getBoundingClientRect();
    Object.assign(panel.style, { left: 0, right: "auto" });
    const start = panel.getBoundingClientRect();
    const bell = this.#part("bell").getBoundingClientRect();
    const aligned = getComputedStyle(this).direction === "rtl" ? bell.left : bell.right - end.width;
    const left = Math.max(start.left + MARGIN, Math.min(aligned, end.left - MARGIN)) - start.left;
    const [above, below] = [bell.top - 4, end.bottom - bell.bottom - 4];
    Object.assign(panel.style, {
      left: `${left}px`,
      top: below >= above ? `${end.bottom - below}px` : "auto",
      bottom: below >= above ? "auto" : `${end.bottom - above}px`,
      maxHeight: `${Math.max(above, below) - MARGIN}px`,
    });
  }

  #render() {
    const { items = [], unread = 0, hasMore, loaded, error } = this.client ?? {};
    const labels = this.labels;
    const say = (id, text) => Object.assign(this.#part(id), { textContent: text || "", hidden: !text });
    this.#part("bell").setAttribute("aria-label", unread ? `${labels.title}, ${unread} ${labels.unread}` : labels.title);
    say("count", unread > 99 ? "99+" : unread);
    say("title", labels.title);
    say("all", unread && labels.markAll);
    say("more", hasMore && labels.more);
    const trouble = !this.client || error?.status === 401 ? labels.signedOut : error && labels.offline;
    say("note", trouble || (!items.length && (loaded ? labels.empty : labels.loading)));
    if (!items.some((item) => this.#rows.has(item.id))) this.#part("news").textContent = ""; // It was another user's.
    this.#renderRows(items, labels);
  }

  #renderRows(items, labels) {
    const list = this.#part("list");
    const locale = localeAt(this);
    this.#rows = new Map(items.map((item) => [item.id, this.#rows.get(item.id) ?? this.#row(item)]));
    const kept = new Set(this.#rows.values());
    for (const row of [...list.children]) if (!kept.has(row)) row.remove();
    items.forEach((item, index) => {
      const row = this.#rows.get(item.id);
      row.firstChild.classList.toggle("unread", !item.read);
      row.querySelector(".unseen").textContent = item.read ? "" : labels.unread;
      row.querySelector("time").textContent = ago(item.created_at, locale);
      for (const button of row.querySelectorAll(".actions button")) {
        button.title = labels[button.name];
        button.setAttribute("aria-label", `${button.title}: ${item.title ?? item.text}`);
        button.hidden = button.name === "markUnread" && !item.read;
      }
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    });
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
    const markRead = () => this.client.markRead(item.id).catch((error) => this.#emit("tidings-error", error));
    control.onclick = (event) => {
      markRead();
      if (!this.#emit("tidings-open", item)) event.preventDefault();
    };
    control.onauxclick = (event) => {
      if (event.button === 1) markRead(); // The browser opens its link in a new tab.
    };
    const actions = ["markUnread", "archive"].map((name) => {
      const button = node("button", { name, type: "button", part: "action" }, icon(name, 18));
      button.onclick = () => this.#fromPanel(this.client[name](item.id));
      return button;
    });
    return node("li", {}, control, node("div", { class: "actions" }, ...actions));
  }
}

if (globalThis.customElements && !customElements.get("tidings-inbox")) customElements.define("tidings-inbox", TidingsInbox);
