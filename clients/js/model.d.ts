// The shapes of the HTTP API. Times in replies are RFC 3339 text.

import type { Suppression } from "./operating.js";
import type { TenantId } from "./tenants.js";

export type * from "./operating.js";
export type * from "./reports.js";
export type * from "./tenants.js";
export type * from "./workflows.js";

export type UserId = string | number;
export type Moment = Date | string;
export type Priority = "transactional" | "default" | "bulk";
export type NotificationStatus =
  | "queued" | "scheduled" | "delivered" | "sent" | "failed" | "uncertain" | "expired" | "cancelled" | "skipped";
export type DeliveryStatus = NotificationStatus | "sending" | "retrying" | "dead";

export interface Content {
  subject?: string;
  title?: string;
  text?: string;
  html?: string;
  url?: string;
  from?: string;
  reply_to?: string;
  cc?: string[];
  bcc?: string[];
  headers?: Record<string, string>;
  thread?: string;
  data?: Record<string, unknown>;
  subtitle?: string;
  image?: string;
  sound?: string;
  /** Text only in a template, such as `{{ unread }}`. */
  badge?: number | string;
  android_channel?: string;
  actions?: { action: string; title: string; url?: string; icon?: string }[];
  /** Slack's Block Kit. */
  blocks?: Record<string, unknown>[];
  content_sid?: string;
  content_variables?: Record<string, string>;
}

export interface Send {
  user?: UserId | (UserChanges & { id: UserId });
  /** In place of `user`: each of their subscribers, once. The reply's id is a broadcast's. */
  topics?: string[];
  except?: UserId[];
  /** Topics that it concerns, so that mutes apply. */
  about?: string[];
  tenant?: TenantId;
  /** Addresses by channel, for this send alone. */
  to?: Record<string, string>;
  template?: string;
  /** In place of `template`: starts a run, whose id is the reply's. */
  workflow?: string;
  data?: object;
  /** In place of `template`: literal text, by channel. */
  content?: Record<string, Content>;
  /** Bytes are encoded for you. */
  attachments?: { filename: string; content_base64: Uint8Array | string; content_type?: string; content_id?: string }[];
  /** A whole mail, in base64. */
  mime_base64?: string;
  kind?: string;
  priority?: Priority;
  channels?: string[];
  send_at?: Moment;
  /** Like "5m", or seconds. */
  expires_in?: string | number;
  collapse_key?: string;
  cancel_key?: string;
  /** First cancel what is pending for this recipient under `cancel_key`. */
  replace?: boolean;
  traceparent?: string;
  idempotency_key?: string;
}

export interface Accepted {
  id: string;
  status: string;
  duplicate: boolean;
}

export interface Refusal {
  error: { type: string; title: string; status: number; code: string; detail: string };
}

interface Fate {
  channel: string;
  to: string | null;
  status: DeliveryStatus;
  reason: string | null;
  waiting_for: string | null;
}

export interface Delivery extends Fate {
  id: string;
  provider: string | null;
  attempts: number;
  attempted: { provider: string; to: string; reference: string | null }[];
  due_at: string;
  merged_into: string | null;
  waiting_detail: string | null;
}

export interface Prediction extends Fate {
  detail: string | null;
  due_at: string | null;
  locale: string | null;
  content: Content | null;
  segments: number | null;
}

export interface StepPrediction {
  name: string;
  template: string;
  status: string;
  reason: string | null;
  detail: string | null;
  due_at: string;
  deliveries: Prediction[];
}

export interface Explanation {
  /** For a workflow, those of all its steps. */
  deliveries: Prediction[];
  steps: StepPrediction[] | null;
}

export interface Notification {
  id: string;
  user: string | null;
  template: string | null;
  template_version: number | null;
  kind: string;
  priority: Priority;
  status: NotificationStatus;
  campaign: string | null;
  run: string | null;
  broadcast: string | null;
  tenant: string | null;
  about: string[];
  read_at: string | null;
  clicked_at: string | null;
  created_at: string;
  deliveries: Delivery[];
  timeline: { at: string; delivery: string | null; event: string; provider: string | null; detail: string | null }[];
}

export interface Search {
  user?: UserId;
  to?: string;
  address?: string;
  status?: NotificationStatus;
  delivery_status?: DeliveryStatus;
  channel?: string;
  kind?: string;
  campaign?: string;
  broadcast?: string;
  template?: string;
  tenant?: TenantId;
  topic?: string;
  idempotency_key?: string;
  since?: Moment;
  until?: Moment;
}

interface Profile {
  name: string | null;
  email: string | null;
  phone: string | null;
  locale: string | null;
  timezone: string | null;
  quiet_hours: { start: string; end: string } | null;
}

/** A field that is left out stays as it is; null clears it. */
export interface UserChanges extends Partial<Profile> {
  addresses?: Record<string, string | null> | null;
  attributes?: Record<string, unknown> | null;
}

export interface ImportedUser extends UserChanges {
  id: UserId;
  preferences?: (Choice | TopicChoice)[];
  devices?: NewDevice[];
}

export interface User extends Profile {
  id: string;
  addresses: Record<string, string>;
  attributes: Record<string, unknown>;
  suppressions: Suppression[];
  created_at: string;
}

export interface NewDevice {
  token: string;
  platform: "fcm" | "apns" | "web" | "expo";
  app?: string | null;
  keys?: { p256dh: string; auth: string };
}

export interface Device extends Omit<NewDevice, "keys"> {
  id: string;
  created_at: string;
}

/** `*` means every kind or channel. */
export interface Choice {
  kind: string;
  channel: string;
  enabled: boolean;
  source?: string | null;
  set_at?: Moment;
  /** One of its kind's `digest_choices`. */
  digest?: string | null;
  tenant?: TenantId;
}

/** With `enabled` false, a mute. */
export interface TopicChoice extends Omit<Choice, "kind" | "channel" | "digest"> {
  topic: string;
  /** Default: all. */
  channel?: string;
}

export interface Preferences {
  /** One with a `topic` has the kind `*`. */
  preferences: (Required<Omit<Choice, "tenant">> & { set_at: string; tenant?: string; topic?: string })[];
  history: Preferences["preferences"];
}

export interface Webhook {
  name: string;
  events: string[];
  depth: number;
  /** Seconds. */
  oldest_age: number;
  backlog: { priority: Priority; depth: number; oldest_age: number }[];
  dead: number;
  breaker_open: boolean;
  last_error: string | null;
  last_error_at: string | null;
}

export interface DeadEvent {
  id: string;
  type: string;
  timestamp: string;
  data: Record<string, unknown>;
  tries: number;
  last_error: string | null;
  ended_at: string;
}

export interface Span {
  since?: Moment;
  until?: Moment;
}

export interface EventReplay extends Span {
  ids?: string[];
  all?: boolean;
  dry_run?: boolean;
}

export type Upload = string | Uint8Array | Blob;

export interface FileOptions {
  sheet?: string;
  /** Of a CSV file, like windows-1250. Default: guessed. */
  encoding?: string;
  /** By heading, what a column means. */
  columns?: Record<string, string>;
}

export interface AudienceOptions extends FileOptions {
  name?: string;
  /** Replace users' values even if they did not come from a file. */
  overwrite?: boolean;
}

export interface SuppressionOptions extends FileOptions {
  channel?: string;
  reason?: Suppression["reason"];
  scope?: Suppression["scope"];
}

export interface FileReport {
  duplicates: number;
  invalid: number;
  bad_cells: number;
  differing: number;
  /** With a `column`, only that cell was left out. */
  problems: { line: number; detail: string; column: string | null }[];
  warnings: { detail: string; column: string | null; count: number; lines: number[] }[];
  encoding: string | null;
  /** The first names that are not ASCII, by which to judge the encoding. */
  non_ascii: string[];
  columns: Record<string, string>;
}

export interface Audience extends FileReport {
  id: string;
  name: string | null;
  size: number;
  variables: string[];
  created_at: string;
}

export interface ImportReport extends FileReport {
  imported: number;
}
