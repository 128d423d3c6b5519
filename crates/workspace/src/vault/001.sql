-- A number for each set of tables that nodes cache. Every change to the set raises it.
CREATE TABLE revisions (name TEXT PRIMARY KEY, number BIGINT NOT NULL) {clustered};
INSERT INTO revisions VALUES ('vault', 0);

CREATE TABLE vault_access (mode TEXT NOT NULL);
INSERT INTO vault_access VALUES ('all-apps');

CREATE TABLE vault_secrets (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- A nonce, then the value under the master key, bound to the name.
    sealed {blob} NOT NULL,
    -- Counts the values that it has had.
    version BIGINT NOT NULL DEFAULT 1,
    description TEXT NOT NULL DEFAULT '',
    -- A JSON list. Empty means any host.
    hosts TEXT NOT NULL DEFAULT '[]',
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE vault_grants (
    id TEXT PRIMARY KEY,
    secret TEXT NOT NULL REFERENCES vault_secrets ON DELETE CASCADE,
    app TEXT NOT NULL,
    UNIQUE (secret, app)
);

-- What the last sync released to each app.
CREATE TABLE vault_releases (
    secret TEXT NOT NULL REFERENCES vault_secrets ON DELETE CASCADE,
    app TEXT NOT NULL,
    PRIMARY KEY (secret, app)
);

CREATE TABLE vault_requests (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    app TEXT NOT NULL,
    reason TEXT NOT NULL,
    requester TEXT NOT NULL REFERENCES people,
    status TEXT NOT NULL DEFAULT 'pending',
    decided_by TEXT REFERENCES people,
    created_at BIGINT NOT NULL
);
CREATE INDEX vault_requests_by_time ON vault_requests (created_at, id);

CREATE TABLE vault_audit (
    id {serial},
    at BIGINT NOT NULL,
    event TEXT NOT NULL,
    name TEXT,
    app TEXT,
    -- Null when the server itself acted.
    person TEXT,
    detail TEXT
);
CREATE INDEX vault_audit_by_name ON vault_audit (name, id);
