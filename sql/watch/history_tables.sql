-- The tables that record superseded tags and pending model versions. They are not dumped.

-- Lets the trigger recognize a stale write, which restores the tags of a replaced image.
CREATE TABLE annotate_catalog.superseded_tags (
  serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  watch text COLLATE "C" NOT NULL,
  digest bytea NOT NULL,  -- Of the row's key and the tags.
  superseded_at timestamptz NOT NULL
);
COMMENT ON TABLE annotate_catalog.superseded_tags
  IS 'the tags that rows had before their images changed';
COMMENT ON TYPE annotate_catalog.superseded_tags IS 'row type';
COMMENT ON SEQUENCE annotate_catalog.superseded_tags_serial_seq IS 'numbers the superseded tags';
CREATE INDEX ON annotate_catalog.superseded_tags (digest);
CREATE INDEX ON annotate_catalog.superseded_tags (superseded_at);
ALTER TABLE annotate_catalog.superseded_tags ENABLE ROW LEVEL SECURITY;

-- A trainer only appends here, so it neither waits for nor holds a lock on another role's table or
-- watch.
CREATE TABLE annotate_catalog.pending_version (
  serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  watch text COLLATE "C" NOT NULL,
  model text NOT NULL,
  version integer  -- NULL: the built-in model.
);
COMMENT ON TABLE annotate_catalog.pending_version
  IS 'the model versions that watches have yet to switch to';
COMMENT ON TYPE annotate_catalog.pending_version IS 'row type';
COMMENT ON SEQUENCE annotate_catalog.pending_version_serial_seq IS 'orders the pending versions';
ALTER TABLE annotate_catalog.pending_version ENABLE ROW LEVEL SECURITY;
