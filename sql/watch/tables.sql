-- The tables of watches. A watch keeps the tags column of a user's table up to date.

-- The watched columns are stored in the UPDATE OF list of one of the watch's triggers. That list
-- follows a rename and survives a restore, which a stored column name or number would not.
CREATE TABLE annotate_catalog.watch (
  id text COLLATE "C" PRIMARY KEY,  -- The tag in its triggers' names, a dot, and a random part.
  source annotate_catalog.relation NOT NULL,
  model text NOT NULL,
  version integer,  -- NULL: the built-in model. 0: the model is missing after a restore.
  mode text NOT NULL,  -- async, sync, or off while the shards' watches are being removed.
  top_k integer NOT NULL,  -- 0: the model's thresholds.
  max_rate float8,
  follow boolean NOT NULL,
  store_features boolean NOT NULL,
  paused boolean NOT NULL DEFAULT false,
  relabelling boolean NOT NULL DEFAULT false,
  -- Request counts, by which the watches of a distributed table's shards detect new requests.
  relabels integer NOT NULL DEFAULT 0,
  retries integer NOT NULL DEFAULT 0,
  creator annotate_catalog.role  -- The table's owner when annotate.watch() was called.
);
COMMENT ON TABLE annotate_catalog.watch IS 'each watch and its settings';
COMMENT ON TYPE annotate_catalog.watch IS 'row type';
SELECT pg_catalog.pg_extension_config_dump('annotate_catalog.watch', '');
GRANT SELECT ON annotate_catalog.watch TO pg_database_owner;

-- The remaining tables are not dumped. A queued row has no tags, so the scan of a restored watch
-- finds it again.

-- Writers only append, so they never wait for each other or for a worker.
CREATE TABLE annotate_catalog.queue (
  watch text COLLATE "C",
  lane integer,  -- 0: written rows, which have priority. 1: rows that the scan found.
  xid xid8 DEFAULT pg_catalog.pg_current_xact_id(),
  serial bigint GENERATED ALWAYS AS IDENTITY,
  key text[] NOT NULL,  -- Empty for a row that was written while the table had no key.
  replace boolean NOT NULL,  -- Label the row even if it has tags.
  tries integer NOT NULL DEFAULT 0,
  due timestamptz,
  PRIMARY KEY (watch, lane, xid, serial)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
COMMENT ON TABLE annotate_catalog.queue IS 'the keys of rows that wait for labels';
COMMENT ON TYPE annotate_catalog.queue IS 'row type';
COMMENT ON SEQUENCE annotate_catalog.queue_serial_seq IS 'orders the queue within a transaction';

-- scan and tally get a new row for each step, and old rows are deleted. Under an old snapshot,
-- updating one row for every batch would leave a chain of versions for each reader to traverse.
CREATE TABLE annotate_catalog.scan (
  watch text COLLATE "C",
  step bigint,
  key_shape text NOT NULL,
  partitions text NOT NULL,
  after text[],
  seen bigint NOT NULL,
  finished boolean NOT NULL,
  key_version text NOT NULL DEFAULT '',
  requeues boolean NOT NULL DEFAULT true,  -- Whether this pass performs a pending relabel.
  swept_to bytea,  -- The digest up to which stored features have been checked. NULL: all.
  PRIMARY KEY (watch, step)
);
COMMENT ON TABLE annotate_catalog.scan IS 'the position of the scan of each watched table';
COMMENT ON TYPE annotate_catalog.scan IS 'row type';

CREATE TABLE annotate_catalog.tally (
  watch text COLLATE "C",
  step bigint,
  began timestamptz NOT NULL,
  batch integer NOT NULL,
  done bigint NOT NULL,
  PRIMARY KEY (watch, step)
);
COMMENT ON TABLE annotate_catalog.tally
  IS 'the row counts of each watch''s latest batches, for its rate';
COMMENT ON TYPE annotate_catalog.tally IS 'row type';

CREATE TABLE annotate_catalog.fault (
  watch text COLLATE "C" PRIMARY KEY,
  message text NOT NULL
);
COMMENT ON TABLE annotate_catalog.fault IS 'the error that stalls a watch';
COMMENT ON TYPE annotate_catalog.fault IS 'row type';

-- Keys have hash indexes, which accept any length. The lock on the watch's row keeps them unique.
CREATE TABLE annotate_catalog.failure (
  watch text COLLATE "C" NOT NULL,
  key text[] NOT NULL,
  digest bytea,  -- Of the image, followed by that of any words.
  sqlstate text NOT NULL,
  cause text NOT NULL,
  attempts integer NOT NULL,
  failed_at timestamptz NOT NULL
);
COMMENT ON TABLE annotate_catalog.failure IS 'the rows behind annotate.failures';
COMMENT ON TYPE annotate_catalog.failure IS 'row type';
CREATE INDEX ON annotate_catalog.failure USING hash (key);
ALTER TABLE annotate_catalog.failure REPLICA IDENTITY FULL;

CREATE TABLE annotate_catalog.feature (
  watch text COLLATE "C" NOT NULL,
  key text[] NOT NULL,
  digest bytea NOT NULL,
  recipe text NOT NULL,
  features bytea NOT NULL
) WITH (toast_tuple_target = 8160);
COMMENT ON TABLE annotate_catalog.feature IS 'the feature vectors that watches store';
COMMENT ON TYPE annotate_catalog.feature IS 'row type';
CREATE INDEX ON annotate_catalog.feature USING hash (key);
CREATE INDEX ON annotate_catalog.feature (digest);
ALTER TABLE annotate_catalog.feature ALTER features SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;

-- pg_read_all_data may read every table, but not past row-level security, and these hold keys and
-- features of rows that a policy may hide. None is dumped, and their owner is exempt.
ALTER TABLE annotate_catalog.queue ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.scan ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.fault ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.failure ENABLE ROW LEVEL SECURITY;
ALTER TABLE annotate_catalog.feature ENABLE ROW LEVEL SECURITY;
