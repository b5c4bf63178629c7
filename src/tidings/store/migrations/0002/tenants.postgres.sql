CREATE INDEX notifications_by_tenant ON notifications (tenant, id) WHERE tenant <> '';
