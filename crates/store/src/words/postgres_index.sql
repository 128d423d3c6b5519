-- The cost keeps the planner from parsing every row in place of using the index.
CREATE FUNCTION word_vector(terms TEXT) RETURNS tsvector IMMUTABLE COST 10000
LANGUAGE plpgsql AS 'BEGIN RETURN CAST(terms AS tsvector); END';
-- Every search reads all of the pending list.
CREATE INDEX word_index ON words USING GIN (word_vector(terms)) WITH (gin_pending_list_limit = 256)
