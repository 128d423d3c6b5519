-- Times are milliseconds since 1970, by the database's clock.

CREATE TABLE people (
    id TEXT PRIMARY KEY,
    email TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    active BOOLEAN NOT NULL DEFAULT TRUE,
    created_at BIGINT NOT NULL
) {clustered};

-- A server process. Its row is the lease on every run that names it.
CREATE TABLE nodes (
    id BIGINT PRIMARY KEY,
    url TEXT,
    expires_at BIGINT NOT NULL
);

-- The channel on which nodes signal each other. Its name is secret, since any role in a database can listen on any.
CREATE TABLE cluster (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    channel TEXT NOT NULL
);

CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    owner TEXT NOT NULL REFERENCES people,
    title TEXT NOT NULL,
    surface TEXT NOT NULL,
    audience TEXT NOT NULL,
    -- The position of the last run, and of the first that a model is still sent.
    turns BIGINT NOT NULL DEFAULT 1,
    segment_start BIGINT NOT NULL DEFAULT 1,
    updated_at BIGINT NOT NULL
) {clustered};
CREATE INDEX threads_by_owner ON threads (owner, app, updated_at, id);

-- Who has written in a shared thread that someone else began. They can read it and go on with it.
CREATE TABLE thread_guests (
    person TEXT NOT NULL REFERENCES people,
    thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    PRIMARY KEY (thread_id, person)
) {clustered};
CREATE INDEX thread_guests_by_person ON thread_guests (person);

CREATE TABLE runs (
    -- Ids sort by time. A child's id is the id of the call that made it.
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    -- The run whose ledger this one writes to; the first run of the person's turn, if this is part of a retry.
    root_id TEXT NOT NULL,
    turn_id TEXT,
    parent_id TEXT,
    thread_id TEXT REFERENCES threads ON DELETE CASCADE,
    position BIGINT,
    title TEXT NOT NULL,
    app TEXT NOT NULL,
    requester TEXT NOT NULL REFERENCES people,
    surface TEXT NOT NULL,
    audience TEXT NOT NULL,
    reply_to TEXT,
    status TEXT NOT NULL DEFAULT 'queued',
    -- A run can be claimed from `wake_at` on. Every claim and rescue raises `epoch`, and every commit checks it.
    wake_at BIGINT,
    node BIGINT,
    epoch BIGINT NOT NULL DEFAULT 0,
    -- Something happened since the claim, so the run must not go to sleep.
    woken BOOLEAN NOT NULL DEFAULT FALSE,
    -- A child holds the ledger, so only its end may wake this run.
    delegating BOOLEAN NOT NULL DEFAULT FALSE,
    -- On a root: the whole tree is to stop.
    stop BOOLEAN NOT NULL DEFAULT FALSE,
    -- Interruptions since the last progress, and the cause of one that is not in the ledger yet.
    attempts BIGINT NOT NULL DEFAULT 0,
    interruption TEXT,
    error TEXT,
    -- What the requester thought of the answer, as JSON.
    feedback TEXT,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX runs_by_thread ON runs (thread_id, position);
CREATE INDEX runs_due ON runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_due_by_person ON runs (requester, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_claimed ON runs (node) WHERE node IS NOT NULL;
CREATE INDEX runs_unfinished ON runs (thread_id, position) WHERE finished_at IS NULL;
CREATE INDEX runs_children ON runs (root_id) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_requester ON runs (requester, id);
CREATE INDEX runs_not_done ON runs (status, id) WHERE status <> 'done';
CREATE INDEX runs_private_on_platforms ON runs (requester, id) WHERE reply_to IS NOT NULL AND audience = 'private';

-- What searches find a root by: a row when it is queued, and one when it ends.
CREATE TABLE words (
    id {serial},
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    -- They are the title that its thread was given.
    is_title BOOLEAN NOT NULL,
    terms TEXT NOT NULL
);
CREATE INDEX words_by_run ON words (run_id);
{word_index};

-- The ledger. Rows are only ever added. `child_id` is null for the root's own events.
CREATE TABLE events (
    root_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    child_id TEXT,
    at BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (root_id, seq)
);

-- Attachments, and results too large for the ledger. An upload has no run until a message names it.
CREATE TABLE blobs (
    id TEXT PRIMARY KEY,
    root_id TEXT REFERENCES runs ON DELETE CASCADE,
    owner TEXT NOT NULL REFERENCES people,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    content {blob} NOT NULL
);
CREATE INDEX blobs_by_run ON blobs (root_id);

-- Approvals and unknown outcomes. One that outlived its run has no `expires_at`.
CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    thread_id TEXT,
    requester TEXT NOT NULL REFERENCES people,
    decider TEXT NOT NULL,
    -- The call that the question is about.
    subject TEXT NOT NULL,
    app TEXT NOT NULL,
    tool TEXT NOT NULL,
    input TEXT NOT NULL,
    -- What the call would change, as JSON; and whether its requester may answer only as the one admin there is.
    preview TEXT,
    excludes_requester BOOLEAN NOT NULL DEFAULT FALSE,
    -- Questions that are asked together are answered by word in this order.
    seq BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    answer TEXT,
    answered_by TEXT REFERENCES people,
    answered_at BIGINT
);
CREATE INDEX questions_by_run ON questions (run_id);
CREATE INDEX questions_by_subject ON questions (subject);
CREATE INDEX questions_by_time ON questions (kind, created_at, id);
CREATE INDEX questions_by_requester ON questions (requester, kind, created_at, id);
CREATE INDEX questions_pending ON questions (kind, created_at, id) WHERE answer IS NULL;
CREATE INDEX questions_open ON questions (thread_id) WHERE answer IS NULL;

-- Turn ids, platform message ids and idempotency keys, with what each led to.
CREATE TABLE request_keys (
    person TEXT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    receipt TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (person, key)
) {clustered};
CREATE INDEX request_keys_by_time ON request_keys (created_at);

CREATE TABLE audit (
    id {serial},
    at BIGINT NOT NULL,
    person TEXT NOT NULL,
    surface TEXT NOT NULL,
    app TEXT NOT NULL,
    action TEXT NOT NULL,
    -- The start of the input; null for an action that handles secrets.
    input TEXT,
    outcome TEXT NOT NULL,
    run_id TEXT
);

-- When each app was last served, so that a process leaves the runs of another's apps alone. Used on PostgreSQL.
CREATE TABLE served_apps (
    id TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL
);
