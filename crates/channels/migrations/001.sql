-- Times are milliseconds since 1970, by the database's clock. A lane's rows are worked one at a time, in order of id.

-- What platforms have sent. A row outlives its payload, so that a late copy is still recognized.
CREATE TABLE inbox (
    id {serial},
    platform TEXT NOT NULL,
    key TEXT NOT NULL,
    lane TEXT NOT NULL,
    album TEXT,
    created_at BIGINT NOT NULL,
    -- Null once the event has been dealt with.
    due_at BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    -- The hourly budget that it used, if it reached the agent.
    budget TEXT,
    payload {blob},
    UNIQUE (platform, key)
);
CREATE INDEX inbox_open ON inbox (lane, id) WHERE due_at IS NOT NULL;
CREATE INDEX inbox_by_time ON inbox (platform, created_at);
CREATE INDEX inbox_by_budget ON inbox (budget, created_at) WHERE budget IS NOT NULL;

-- One row for each message that a platform is to carry: a long answer has several.
CREATE TABLE outbox (
    id {serial},
    -- Goes out with the message, as its idempotency key or as the label that a look-up or a receipt finds.
    mark TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    lane TEXT NOT NULL,
    target TEXT NOT NULL,
    run_id TEXT,
    -- The start of a streamed answer, which the run's next message replaces.
    is_draft BOOLEAN NOT NULL DEFAULT FALSE,
    -- A receipt said that the usual form cannot arrive.
    is_fallback BOOLEAN NOT NULL DEFAULT FALSE,
    question_id TEXT,
    question_kind TEXT,
    state TEXT NOT NULL DEFAULT 'pending',
    -- Null once the row no longer holds up its lane.
    due_at BIGINT,
    -- Every change of state raises `epoch`, and checks it.
    epoch BIGINT NOT NULL DEFAULT 0,
    node BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    queued_at BIGINT NOT NULL,
    tried_at BIGINT,
    remote_id TEXT,
    error TEXT,
    body TEXT NOT NULL
);
CREATE INDEX outbox_open ON outbox (lane, id) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_by_run ON outbox (run_id, id);
CREATE INDEX outbox_by_remote_id ON outbox (remote_id) WHERE remote_id IS NOT NULL;
CREATE INDEX outbox_troubled ON outbox (id) WHERE error IS NOT NULL;

-- Accounts on platforms that a person has proved to be theirs.
CREATE TABLE platform_links (
    platform TEXT NOT NULL,
    sender TEXT NOT NULL,
    name TEXT NOT NULL,
    person TEXT NOT NULL REFERENCES people,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (platform, sender)
) {clustered};
CREATE INDEX platform_links_by_person ON platform_links (person);

-- Where an agent may send a message that answers nobody.
CREATE TABLE destinations (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    platform TEXT NOT NULL,
    destination TEXT NOT NULL,
    updated_at BIGINT NOT NULL
) {clustered};

-- Small facts with a lifetime: link tokens, hints already given, mail threads, cursors, the last error.
CREATE TABLE channel_notes (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    written_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
) {clustered};
