// The inbox as a React hook. Importing this also defines <tidings-inbox>.
"use client";

import { useEffect, useMemo, useRef, useSyncExternalStore } from "react";
import { InboxClient } from "./inbox.js";

export function useInbox({ url, token, user, onItem }) {
  // Functions that are written inline are new in each render, and that must not make a new connection.
  const latest = useRef({ token, onItem });
  useEffect(() => {
    latest.current = { token, onItem };
  });

  // Another user or token gets another client, so that not one render shows the inbox of the one before.
  const fixed = typeof token === "function" ? undefined : (token ?? null);
  const store = useMemo(() => {
    const source = fixed === undefined ? () => latest.current.token() : fixed;
    return storeOf(new InboxClient({ url, token: source }));
  }, [String(url), fixed, user]);

  useEffect(() => {
    if (fixed === null || user === null) return;
    const { client } = store;
    const tell = (event) => latest.current.onItem?.(event.detail);
    client.addEventListener("item", tell);
    client.start();
    return () => {
      client.removeEventListener("item", tell);
      client.stop();
    };
  }, [store]);

  return useSyncExternalStore(store.subscribe, store.snapshot, store.snapshot);
}

/** React needs a snapshot that is the same object for as long as nothing has changed. */
function storeOf(client) {
  const actions = {
    markRead: (ids) => client.markRead(ids),
    markAllRead: () => client.markAllRead(),
    markUnread: (ids) => client.markUnread(ids),
    archive: (ids) => client.archive(ids),
    unarchive: (ids) => client.unarchive(ids),
    loadMore: () => client.loadMore(),
  };
  const read = () => {
    const { items, unread, loaded, connected, error, hasMore } = client;
    return { items, unread, loaded, connected, error, hasMore, client, ...actions };
  };
  let state = read();
  client.addEventListener("change", () => (state = read()));
  return {
    client,
    snapshot: () => state,
    subscribe(listener) {
      client.addEventListener("change", listener);
      return () => client.removeEventListener("change", listener);
    },
  };
}
