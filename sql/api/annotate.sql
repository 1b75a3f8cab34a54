-- Inference on one image or text.

CREATE FUNCTION @extschema@.annotate_image(
  image bytea, model text DEFAULT 'default', top_k integer DEFAULT NULL,
  on_error text DEFAULT 'error', words text[] DEFAULT NULL
) RETURNS @extschema@.labelvec
  AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION @extschema@.annotate_image(bytea, text, integer, text, text[])
  IS 'the labels of an image';

CREATE FUNCTION annotate.features(image bytea, backbone text DEFAULT NULL) RETURNS real[]
  AS 'MODULE_PATHNAME', 'image_features' LANGUAGE C STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION annotate.features IS 'the feature vector of an image, for similarity search';

CREATE FUNCTION annotate.preview(image bytea, max_side integer DEFAULT 512) RETURNS bytea
  AS 'MODULE_PATHNAME', 'image_preview' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION annotate.preview IS 'a small upright JPEG of an image in any format';

CREATE FUNCTION annotate.text_features(text text, backbone text DEFAULT NULL) RETURNS real[]
  AS 'MODULE_PATHNAME', 'text_features' LANGUAGE C STABLE PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION annotate.text_features
  IS 'the feature vector of a text, for text-to-image search';
