-- The tables of models and trainers.

-- The dumped tables have no sequences, seeded rows or foreign keys: each can break a dump or its
-- restore.
CREATE TABLE annotate_catalog.model (
  name text PRIMARY KEY,
  owner annotate_catalog.role NOT NULL,
  current_version integer NOT NULL,
  last_version integer NOT NULL,
  is_public boolean NOT NULL DEFAULT false,
  users annotate_catalog.role[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE annotate_catalog.model
  IS 'each model name, its current version and who may use it';
COMMENT ON TYPE annotate_catalog.model IS 'row type';

CREATE TABLE annotate_catalog.model_version (
  name text,
  version integer,
  sha256 text NOT NULL,
  size bigint NOT NULL,
  summary jsonb NOT NULL,
  created timestamptz NOT NULL,
  PRIMARY KEY (name, version)
);
COMMENT ON TABLE annotate_catalog.model_version IS 'each version of each model';
COMMENT ON TYPE annotate_catalog.model_version IS 'row type';

CREATE TABLE annotate_catalog.model_part (
  name text,
  version integer,
  part integer,
  bytes bytea NOT NULL,
  PRIMARY KEY (name, version, part)
);
COMMENT ON TABLE annotate_catalog.model_part IS 'model files, in parts that pg_dump can handle';
COMMENT ON TYPE annotate_catalog.model_part IS 'row type';

-- Weights do not compress.
ALTER TABLE annotate_catalog.model_part ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE annotate_catalog.trainer (
  id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
  role annotate_catalog.role NOT NULL
);
COMMENT ON TABLE annotate_catalog.trainer IS 'the rows behind annotate.trainers';
COMMENT ON TYPE annotate_catalog.trainer IS 'row type';

SELECT pg_catalog.pg_extension_config_dump('annotate_catalog.model', '');
SELECT pg_catalog.pg_extension_config_dump('annotate_catalog.model_version', '');
SELECT pg_catalog.pg_extension_config_dump('annotate_catalog.model_part', '');
SELECT pg_catalog.pg_extension_config_dump('annotate_catalog.trainer', '');
GRANT SELECT ON ALL TABLES IN SCHEMA annotate_catalog TO pg_database_owner;
