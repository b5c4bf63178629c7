import type { Choice, Device, NewDevice, Preferences, Subscription, TopicChoice } from "./model.js";

export interface InboxItem {
  id: string;
  notification: string;
  title: string | null;
  text: string | null;
  url: string | null;
  read: boolean;
  archived: boolean;
  created_at: string;
}

/** Gives a token for whoever is signed in, and null if nobody is. */
export type TokenSource = () => string | null | Promise<string | null>;
export type Labels = Record<"title" | "unread" | "markAll" | "more" | "empty" | "loading" | "offline", string> & {
  signedOut?: string;
  markUnread?: string;
  archive?: string;
};

export class InboxError extends Error {
  status: number;
  code?: string;
}

/** One user's inbox, kept up to date. It fires `change`, and `item` for each item that arrives. */
export class InboxClient extends EventTarget {
  /** A function for `token` is called again whenever the token has expired, and by `refresh`. */
  constructor(options: { url: string | URL; token: string | TokenSource });
  /** Newest first. */
  readonly items: InboxItem[];
  readonly unread: number;
  readonly loaded: boolean;
  readonly connected: boolean;
  readonly error: Error | null;
  readonly hasMore: boolean;

  start(): this;
  stop(): void;
  /** Ask again who is signed in, and reconnect. */
  refresh(): Promise<void>;
  list(page?: { limit?: number; cursor?: string; archived?: boolean }): Promise<{ items: InboxItem[]; next: string | null; unread: number; owner: string }>;
  loadMore(): Promise<void>;
  markRead(ids: string | string[]): Promise<void>;
  markAllRead(): Promise<void>;
  /** For a push that was opened. Its item, if it has one, is then read too. */
  markNotificationRead(id: string): Promise<void>;
  markUnread(ids: string | string[]): Promise<void>;
  /** They leave `items`, and count as read. */
  archive(ids: string | string[]): Promise<void>;
  unarchive(ids: string | string[]): Promise<void>;
  preferences(): Promise<Preferences>;
  setPreferences(preferences: (Choice | TopicChoice)[]): Promise<Preferences>;
  /** All that the user follows, in the token's tenant. */
  topics(): Promise<Subscription[]>;
  muteTopic(name: string, muted?: boolean): Promise<Subscription>;
  leaveTopic(name: string): Promise<void>;
  devices(): Promise<Device[]>;
  addDevice(device: NewDevice): Promise<Device>;
  removeDevice(id: string): Promise<void>;

  addEventListener(type: "item", listener: (event: CustomEvent<InboxItem>) => void, options?: AddEventListenerOptions): void;
  addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void;
}

/** Attributes: `url`, `token-url` or `token`, and `theme`. */
export class TidingsInbox extends HTMLElement {
  readonly client: InboxClient | null;
  getToken: TokenSource | null;
  get labels(): Labels;
  set labels(changes: Partial<Labels>);
}

declare global {
  interface HTMLElementTagNameMap {
    "tidings-inbox": TidingsInbox;
  }
  interface GlobalEventHandlersEventMap {
    "tidings-item": CustomEvent<InboxItem>;
    "tidings-open": CustomEvent<InboxItem>;
    "tidings-error": CustomEvent<Error>;
  }
}
