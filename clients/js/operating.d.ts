// The shapes of what operators work with: templates, suppressions, campaigns, lanes and keys.

import type { Content, Delivery, Device, Moment, Notification, NotificationStatus, Preferences, Priority, Span, User, UserId } from "./model.js";
import type { Subscription, TenantId } from "./tenants.js";

export interface UserExport {
  user: User;
  devices: Device[];
  preferences: Preferences;
  topics: Subscription[];
  audiences: { id: string; name: string | null; variables: Record<string, string> }[];
  links_followed: { campaign: string; url: string }[];
  notifications: (Notification & { data: Record<string, unknown> | null; content: Record<string, Content> | null })[];
  runs: Record<string, unknown>[];
  schedules: Record<string, unknown>[];
  inbox: Record<string, unknown>[];
  webhook_events: { id: string; webhook: string; body: Record<string, unknown> }[];
}

export interface Suppression {
  id: string;
  channel: string;
  address: string | null;
  reason: "bounced" | "complained" | "unsubscribed" | "manual";
  scope: "all" | "optional";
  /** It then holds for that tenant's messages alone. */
  tenant: string | null;
  created_at: string;
}

export interface SuppressionSearch {
  channel?: string;
  address?: string;
  reason?: Suppression["reason"];
  tenant?: string;
}

export interface NewSuppression extends SuppressionSearch {
  channel: string;
  address: string;
  scope?: Suppression["scope"];
}

export interface TemplateDocument {
  channels: Record<string, Content>;
  kind?: string | null;
  /** By language, and then by channel. */
  locales?: Record<string, Record<string, Content>>;
}

export interface Template extends Required<TemplateDocument> {
  name: string;
  version: number;
  partials: string[];
  /** It is a file on the service's machine. */
  read_only: boolean;
  created_at: string;
}

export interface TemplatePartial {
  name: string;
  source: string;
  read_only: boolean;
}

export type CampaignStatus = "draft" | "scheduled" | "running" | "paused" | "finished" | "cancelled";
export type Counts = Record<NotificationStatus | "pending", number>;

type Matched = string | number | boolean | Date;

/** A value, a list of which any will do, or tests that must all hold. */
export type Condition =
  | Matched
  | Matched[]
  | { gt?: Matched; gte?: Matched; lt?: Matched; lte?: Matched; not?: Matched | Matched[]; exists?: boolean };

/** All that is given must hold. */
export interface Segment {
  where?: { [key in "locale" | "timezone" | "created_at" | `attributes.${string}`]?: Condition };
  /** Only its subscribers. */
  topic?: string;
  /** Whose topic that is. */
  tenant?: TenantId;
  subscribed_to?: string;
  channel?: string;
  name?: string;
}

export interface SegmentPreview {
  size: number;
  checked: number;
  sample: { id: string; name: string | null; email: string | null; phone: string | null; values: Record<string, unknown> }[];
  /** `column` is a key of `where`, and `count` is of users. */
  warnings: { detail: string; column: string | null; count: number; lines: number[] }[];
}

export interface NewCampaign {
  audience: string;
  template: string;
  kind?: string;
  tenant?: TenantId;
  name?: string;
  data?: object;
  channels?: string[];
  send_at?: Moment;
  /** Like "2030-01-31T10:00", in each recipient's own zone. In place of `send_at`. */
  send_at_local?: string;
  /** Like "100/m", or messages a second. */
  rate?: string | number;
}

export interface Campaign {
  id: string;
  name: string | null;
  status: CampaignStatus;
  size: number;
  counts: Counts;
  bounced: number;
  complained: number;
  read: number;
  clicked: number;
  unsubscribed: number;
  /** The most followed first. A `url` of null stands for all that there was no room to tell apart. */
  links: { url: string | null; clicks: number }[];
  paused_because: string | null;
  audience: string;
  template: string;
  template_version: number;
  tenant: string | null;
  kind: string;
  channels: string[];
  data: Record<string, unknown>;
  rate: number | null;
  send_at: string | null;
  send_at_local: string | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
}

export interface CampaignTest {
  /** Addresses by channel. */
  to: Record<string, string>;
  /** The user whose message to send there. */
  recipient?: string;
}

export interface Preflight {
  size: number;
  checked: number;
  kind: string;
  also_leaves_out: string[];
  counts: Counts;
  channels: Record<string, { reached: number; held: Record<string, number>; not_reached: Record<string, number>; segments: number | null }>;
  problems: { variable: string | null; detail: string; count: number; users: string[]; lines: number[] }[];
  samples: { user: string; channel: string; to: string | null; locale: string; content: Content; segments: number | null }[];
  seconds: number | null;
  zones: { timezone: string; send_at: string; recipients: number; next_day: boolean }[];
}

export interface Lane {
  channel: string;
  priority: Priority;
  depth: number;
  /** Seconds. */
  oldest_age: number;
  paused: boolean;
}

export interface Provider {
  name: string;
  type: string;
  channels: string[];
  paused: boolean;
  breaker_open: boolean;
  resting_until: string | null;
  last_error: string | null;
  last_failure: { detail: string; at: string } | null;
  recent: Record<string, number>;
}

export interface Alert {
  type: string;
  subject: string;
  detail: string;
  raised_at: string;
  recovered_at: string | null;
}

export interface DeadLetter extends Delivery {
  notification: string;
  user: string | null;
  tenant: string | null;
  kind: string;
  last_error: string | null;
  ended_at: string;
}

export interface DeadLetterSearch extends Span {
  status?: "dead" | "uncertain";
  channel?: string;
  provider?: string;
  kind?: string;
  user?: UserId;
  tenant?: string;
  topic?: string;
  template?: string;
}

export interface Replay extends DeadLetterSearch {
  user?: string;
  ids?: string[];
  all?: boolean;
  dry_run?: boolean;
}

export interface ReplayReport {
  replayed: number;
  /** By reason. */
  not_replayed: Record<string, number>;
}

export type Scope = "send" | "read" | "support" | "admin";

export interface Key {
  id: string;
  name: string;
  scope: Scope;
  hint: string;
  created_at: string;
  revoked_at: string | null;
}
