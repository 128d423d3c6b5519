-- The state of each `jobs/NAME.md`. A row outlives its file, so that deleting and restoring one cannot overlap two runs.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    holder TEXT NOT NULL,
    path TEXT NOT NULL,
    app TEXT NOT NULL,
    creator TEXT NOT NULL REFERENCES people,
    -- The file's text, or null once it is deleted.
    content TEXT,
    -- The only apps that its runs may delegate to, as a JSON list: the limit on whatever last wrote its prompt.
    reach TEXT,
    -- Null while it is off. It moves on in the commit that queues the run.
    next_at BIGINT,
    -- When the schedule last fired. No firing is due at or before this, whatever the clock does.
    fired_at BIGINT NOT NULL DEFAULT 0,
    last_run TEXT,
    -- Why the last firing began no run.
    problem TEXT,
    created_at BIGINT NOT NULL,
    UNIQUE (scope, holder, path)
);
CREATE INDEX jobs_due ON jobs (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX jobs_by_creator ON jobs (creator);
