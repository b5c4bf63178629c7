// Every route that a backend calls, as one line each. The line makes both the method of `Client` and its types.
//
// A method takes the names in its path, in order, and then one object: the body, or for a list or an upload the query.
// `reply` and `input` are TypeScript, in which a capitalised name is one of model.d.ts.

/** A GET, a PUT and a DELETE are tried again after a lost reply. Any other call is not. */
const call = (route, reply = "void", input) => ({ sort: "call", route, reply, input });
/** A POST that does no harm if it is made twice. */
const repeatable = (route, reply, input) => ({ ...call(route, reply, input), repeatable: true });
/** A POST that takes an idempotency key, and is given a random one so that it can be tried again. */
const keyed = (route, reply, input) => ({ sort: "keyed", route, reply, input });
const list = (route, item, input) => ({ sort: "list", route, reply: item, input });
const upload = (route, reply, input) => ({ sort: "upload", route, reply, input });
const download = (route) => ({ sort: "download", route });
/** Written out in index.js and index.d.ts. */
const byHand = (route) => ({ sort: "byHand", route });

export const ROUTES = {
  send: byHand("POST /v1/notifications"),
  sendBatch: byHand("POST /v1/notifications/batch"),
  explain: repeatable("POST /v1/notifications/explain", "Explanation", "Send & { at?: Moment }"),
  getNotification: call("GET /v1/notifications/{id}", "Notification"),
  listNotifications: list("GET /v1/notifications", "Notification", "Search"),
  cancel: repeatable("POST /v1/notifications/{id}/cancel", "Notification"),
  cancelByKey: repeatable("POST /v1/notifications/cancel", "{ cancelled: number }", "InTenant & { cancel_key: string; user?: UserId }"),
  markRead: repeatable("POST /v1/notifications/{id}/read", "Notification"),

  putWorkflow: call("PUT /v1/workflows/{name}", "Workflow", "{ steps: Step[] }"),
  getWorkflow: call("GET /v1/workflows/{name}", "Workflow"),
  listWorkflows: list("GET /v1/workflows", "Workflow"),
  listWorkflowVersions: list("GET /v1/workflows/{name}/versions", "Workflow"),
  deleteWorkflow: call("DELETE /v1/workflows/{name}"),
  getRun: call("GET /v1/runs/{id}", "Run"),
  listRuns: list("GET /v1/runs", "Run", "InTenant & { user?: UserId; workflow?: string; status?: RunStatus; broadcast?: string }"),
  cancelRun: repeatable("POST /v1/runs/{id}/cancel", "Run"),

  putSchedule: call("PUT /v1/schedules/{name}", "Schedule", "NewSchedule"),
  getSchedule: call("GET /v1/schedules/{name}", "Schedule"),
  listSchedules: list("GET /v1/schedules", "Schedule", "InTenant & { user?: UserId }"),
  pauseSchedule: repeatable("POST /v1/schedules/{name}/pause", "Schedule"),
  resumeSchedule: repeatable("POST /v1/schedules/{name}/resume", "Schedule"),
  deleteSchedule: call("DELETE /v1/schedules/{name}"),

  changeSubscribers: byHand("POST /v1/topics/{name}/subscribers"),
  listTopics: list("GET /v1/topics", "Topic", "InTenant"),
  listSubscribers: list("GET /v1/topics/{name}/subscribers", "Subscriber", "InTenant"),
  listUserTopics: list("GET /v1/users/{user}/topics", "Subscription", "InTenant"),
  getBroadcast: call("GET /v1/broadcasts/{id}", "Broadcast"),
  listBroadcasts: list("GET /v1/broadcasts", "Broadcast", "InTenant & { topic?: string }"),
  cancelBroadcast: repeatable("POST /v1/broadcasts/{id}/cancel", "Broadcast"),

  putTenant: call("PUT /v1/tenants/{tenant}", "Tenant", "NewTenant"),
  getTenant: call("GET /v1/tenants/{tenant}", "Tenant"),
  listTenants: list("GET /v1/tenants", "Tenant"),
  deleteTenant: call("DELETE /v1/tenants/{tenant}"),
  putTenantProvider: call("PUT /v1/tenants/{tenant}/providers/{name}", "TenantProvider", "NewTenantProvider"),
  listTenantProviders: list("GET /v1/tenants/{tenant}/providers", "TenantProvider"),
  deleteTenantProvider: call("DELETE /v1/tenants/{tenant}/providers/{name}"),
  testTenantProvider: call("POST /v1/tenants/{tenant}/providers/{name}/test", "TrialResult", "ProviderTrial"),

  putUser: call("PUT /v1/users/{user}", "User", "UserChanges"),
  putUsers: byHand("POST /v1/users/batch"),
  getUser: call("GET /v1/users/{user}", "User"),
  listUsers: list("GET /v1/users", "User", "{ email?: string; phone?: string }"),
  exportUser: call("GET /v1/users/{user}/export", "UserExport"),
  deleteUser: call("DELETE /v1/users/{user}"),
  createUserToken: byHand("POST /v1/users/{user}/tokens"),
  revokeUserTokens: call("DELETE /v1/users/{user}/tokens"),
  addDevice: repeatable("POST /v1/users/{user}/devices", "Device", "NewDevice"),
  listDevices: list("GET /v1/users/{user}/devices", "Device"),
  deleteDevice: call("DELETE /v1/users/{user}/devices/{id}"),
  setPreferences: byHand("PUT /v1/users/{user}/preferences"),
  getPreferences: call("GET /v1/users/{user}/preferences", "Preferences"),

  suppress: repeatable("POST /v1/suppressions", "Suppression", "NewSuppression"),
  listSuppressions: list("GET /v1/suppressions", "Suppression", "SuppressionSearch"),
  deleteSuppression: call("DELETE /v1/suppressions/{id}"),

  putTemplate: call("PUT /v1/templates/{name}", "Template", "TemplateDocument"),
  getTemplate: call("GET /v1/templates/{name}", "Template"),
  listTemplates: list("GET /v1/templates", "Template"),
  listTemplateVersions: list("GET /v1/templates/{name}/versions", "Template"),
  deleteTemplate: call("DELETE /v1/templates/{name}"),
  putPartial: call("PUT /v1/partials/{name}", "TemplatePartial", "{ source: string }"),
  getPartial: call("GET /v1/partials/{name}", "TemplatePartial"),
  listPartials: list("GET /v1/partials", "TemplatePartial"),
  deletePartial: call("DELETE /v1/partials/{name}"),

  uploadAudience: upload("POST /v1/audiences", "Audience", "AudienceOptions"),
  createAudience: call("POST /v1/audiences", "Audience", "Segment"),
  previewAudience: repeatable("POST /v1/audiences/preview", "SegmentPreview", "Segment"),
  getAudience: call("GET /v1/audiences/{id}", "Audience"),
  listAudiences: list("GET /v1/audiences", "Audience"),
  deleteAudience: call("DELETE /v1/audiences/{id}"),
  importUsers: upload("POST /v1/imports/users", "ImportReport", "FileOptions"),
  importSuppressions: upload("POST /v1/imports/suppressions", "ImportReport", "SuppressionOptions"),

  createCampaign: keyed("POST /v1/campaigns", "Campaign", "NewCampaign"),
  getCampaign: call("GET /v1/campaigns/{id}", "Campaign"),
  listCampaigns: list("GET /v1/campaigns", "Campaign", "{ status?: CampaignStatus }"),
  preflightCampaign: call("GET /v1/campaigns/{id}/preflight", "Preflight"),
  testCampaign: keyed("POST /v1/campaigns/{id}/test", "Accepted", "CampaignTest"),
  startCampaign: repeatable("POST /v1/campaigns/{id}/start", "Campaign"),
  pauseCampaign: repeatable("POST /v1/campaigns/{id}/pause", "Campaign"),
  resumeCampaign: repeatable("POST /v1/campaigns/{id}/resume", "Campaign"),
  cancelCampaign: repeatable("POST /v1/campaigns/{id}/cancel", "Campaign"),
  downloadCampaignResults: download("GET /v1/campaigns/{id}/results"),

  getReport: byHand("GET /v1/reports"),

  listLanes: list("GET /v1/lanes", "Lane"),
  pauseLane: repeatable("POST /v1/lanes/{channel}/{priority}/pause", "Lane"),
  resumeLane: repeatable("POST /v1/lanes/{channel}/{priority}/resume", "Lane"),
  listProviders: list("GET /v1/providers", "Provider"),
  pauseProvider: repeatable("POST /v1/providers/{name}/pause", "Provider"),
  resumeProvider: repeatable("POST /v1/providers/{name}/resume", "Provider"),
  listAlerts: list("GET /v1/alerts", "Alert"),
  listDeadLetters: list("GET /v1/dead-letters", "DeadLetter", "DeadLetterSearch"),
  getDeadLetter: call("GET /v1/dead-letters/{id}", "DeadLetter"),
  replay: call("POST /v1/dead-letters/replay", "ReplayReport", "Replay"),
  reload: call("POST /v1/reload", "{ changed: string[]; needs_restart: string[] }"),

  listWebhooks: list("GET /v1/webhooks", "Webhook"),
  listDeadEvents: list("GET /v1/webhooks/{webhook}/dead-events", "DeadEvent", "Span"),
  replayEvents: call("POST /v1/webhooks/{webhook}/dead-events/replay", "{ replayed: number }", "EventReplay"),

  createKey: call("POST /v1/keys", "Key & { key: string }", "{ name: string; scope: Scope }"),
  listKeys: list("GET /v1/keys", "Key"),
  revokeKey: call("DELETE /v1/keys/{id}"),

  health: call("GET /healthz", "{ status: string }"),
  readiness: call("GET /readyz", "{ status: string }"),
  downloadMetrics: download("GET /metrics"),
};
