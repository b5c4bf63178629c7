// Compiled, never run.

import { useInbox } from "@tidings/client/react";

export function Bells() {
  const { items, markRead } = useInbox({ url: "/", token: async () => null });
  return (
    <>
      <button onClick={() => markRead(items.map((item) => item.id))} />
      <tidings-inbox token-url="/token" labels={{ title: "Avisos" }} ontidings-item={(event) => event.detail.read} />
      <tidings-inbox ref={(element) => void element?.client?.refresh()} />
      {/* @ts-expect-error */}
      <tidings-inbox theme="blue" />
    </>
  );
}
