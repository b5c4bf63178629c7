// The shapes of workflows, their runs, and schedules.

import type { Moment, Send } from "./model.js";

export type RunStatus = "running" | "finished" | "cancelled";
export type StepStatus = "waiting" | "taken" | "skipped" | "cancelled";
type Fact = "sent" | "delivered" | "failed" | "read" | "clicked";

export interface Step {
  name: string;
  template: string;
  channels?: string[];
  /** Like "15m". */
  after?: string;
  /** Like "09:00", in the recipient's zone. */
  at?: string;
  sooner_if?: string;
  if?: string;
  unless?: string;
}

export interface Workflow {
  name: string;
  version: number;
  steps: Step[];
  /** By each step's name, how many of this version's runs stand where. */
  counts: Record<string, Record<StepStatus | Fact, number>>;
  read_only: boolean;
  created_at: string;
}

export interface RunStep extends Record<Fact, boolean> {
  name: string;
  status: StepStatus;
  reason: string | null;
  detail: string | null;
  due_at: string | null;
  notification: string | null;
}

export interface Run {
  id: string;
  workflow: string;
  workflow_version: number;
  user: string | null;
  tenant: string | null;
  broadcast: string | null;
  status: RunStatus;
  steps: RunStep[];
  created_at: string;
  ended_at: string | null;
}

export interface NewSchedule {
  cron: string;
  send: Send;
  /** Default: the recipient's own. */
  timezone?: string;
  starts_at?: Moment;
  ends_at?: Moment;
}

export interface Schedule {
  name: string;
  cron: string;
  send: Send;
  timezone: string | null;
  starts_at: string | null;
  ends_at: string | null;
  paused: boolean;
  /** The next five. */
  upcoming: string[];
  last_at: string | null;
  /** Of the notification, run or broadcast that its latest occurrence made. */
  last_id: string | null;
  /** Or why that was refused. */
  last_error: string | null;
  created_at: string;
}
