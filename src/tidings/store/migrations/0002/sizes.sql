-- So that the router can stop at a number of bytes without reading the notifications. Small ones count as 0.
ALTER TABLE unrouted ADD COLUMN size integer NOT NULL DEFAULT 0;
