import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { InboxClient, InboxItem, Labels, TidingsInbox, TokenSource } from "./inbox.js";

export type { InboxItem };

export interface InboxOptions {
  url: string | URL;
  /** A function is called again whenever its token has expired. With null, nothing is fetched. */
  token: string | TokenSource | null;
  /** Who is signed in to your app. When it changes, the inbox empties at once. With null, nothing is fetched. */
  user?: string | number | null;
  /** Called for each item that arrives. */
  onItem?: (item: InboxItem) => void;
}

export interface Inbox extends Pick<InboxClient, "items" | "unread" | "loaded" | "connected" | "error" | "hasMore"> {
  markRead(ids: string | string[]): Promise<void>;
  markAllRead(): Promise<void>;
  markUnread(ids: string | string[]): Promise<void>;
  archive(ids: string | string[]): Promise<void>;
  unarchive(ids: string | string[]): Promise<void>;
  loadMore(): Promise<void>;
  /** For the rest, such as preferences and devices. */
  client: InboxClient;
}

/** One user's inbox, kept up to date for as long as the component is mounted. */
export function useInbox(options: InboxOptions): Inbox;

/** React 18 passes on only the attributes. There, set properties and listeners through a `ref`. */
export interface TidingsInboxProps extends DetailedHTMLProps<HTMLAttributes<TidingsInbox>, TidingsInbox> {
  url?: string;
  token?: string;
  "token-url"?: string;
  theme?: "light" | "dark";
  getToken?: TokenSource;
  labels?: Partial<Labels>;
  "ontidings-item"?: (event: CustomEvent<InboxItem>) => void;
  "ontidings-open"?: (event: CustomEvent<InboxItem>) => void;
  "ontidings-error"?: (event: CustomEvent<Error>) => void;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "tidings-inbox": TidingsInboxProps;
    }
  }
}
