// The shapes of reports.

import type { Moment } from "./model.js";

export type ReportKey = "template" | "kind" | "channel" | "provider" | "tenant" | "campaign" | "day" | "hour";

export interface ReportQuery {
  /** One or two. Default: "template". */
  by?: ReportKey | ReportKey[];
  /** A time, a date, or how long ago, like "7d". Default: the last 30 days. */
  since?: Moment;
  until?: Moment;
  template?: string;
  kind?: string;
  channel?: string;
  provider?: string;
  tenant?: string | number;
  campaign?: string;
}

/** Deliveries. `sent` includes those that went on to be `delivered`. */
export type ReportTotals = Record<"sent" | "delivered" | "failed" | "skipped" | "read" | "clicked" | "unsubscribed" | "complained", number>;

/** It has only the keys that the report is by. */
export type ReportItem = ReportTotals & Partial<Record<ReportKey, string | null>>;

export interface Report {
  by: ReportKey[];
  since: string;
  until: string | null;
  items: ReportItem[];
  totals: ReportTotals;
}
