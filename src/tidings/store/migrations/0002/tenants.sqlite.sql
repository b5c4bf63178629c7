-- In segments, as the index of users is.
CREATE INDEX notifications_by_tenant ON notifications (shelf, tenant) WHERE tenant <> '';
