// The shapes of tenants and their own providers, and of topics and broadcasts.

import type { Counts, NewDevice, Provider, UserId } from "./model.js";

export type TenantId = string | number;

export interface InTenant {
  tenant?: TenantId;
}

/** What is left out is cleared. */
export interface NewTenant {
  name?: string | null;
  /** Templates read it as `tenant.data`. */
  data?: object;
  /** Of its mail, unless a template has its own. */
  from?: string | null;
  /** What holds for a user who has made no choice. */
  preferences?: { kind: string; channel: string; enabled: boolean; digest?: string }[];
  daily_limit?: number | null;
}

export interface Tenant extends Required<NewTenant> {
  id: string;
  data: Record<string, unknown>;
  /** Counted only while it has a limit. */
  sent_today: number | null;
  created_at: string;
}

/** A `[providers.NAME]` table, with the channels that it takes over. */
export interface NewTenantProvider {
  type: string;
  channels: string[];
  [setting: string]: unknown;
}

export interface TenantProvider extends Pick<Provider, "name" | "type" | "channels" | "breaker_open" | "last_error" | "last_failure"> {
  /** Messages a second. */
  rate: number | null;
  concurrency: number;
  receipt_url: string;
  created_at: string;
}

export interface ProviderTrial extends Partial<Pick<NewDevice, "platform" | "keys">> {
  /** One address, after its channel. */
  to: Record<string, string>;
}

export interface TrialResult {
  ok: boolean;
  outcome: string;
  meaning: string;
  detail: string | null;
}

export interface Topic {
  name: string;
  tenant: string | null;
  subscribers: number;
}

export interface SubscriberChanges extends InTenant {
  add?: UserId[];
  remove?: UserId[];
}

export interface Subscriber {
  id: string;
  subscribed_at: string;
}

export interface Subscription {
  name: string;
  tenant: string | null;
  muted: boolean;
}

export interface Broadcast {
  id: string;
  topics: string[];
  tenant: string | null;
  template: string | null;
  workflow: string | null;
  status: "running" | "finished" | "cancelled";
  /** An upper bound, while any are `pending`. */
  size: number;
  counts: Counts;
  created_at: string;
}
