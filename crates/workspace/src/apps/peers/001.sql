-- Each app that a process on this database serves, with the public half of the key that it signs with there.
CREATE TABLE peers (
    key_id TEXT PRIMARY KEY,
    app TEXT NOT NULL,
    public_key TEXT NOT NULL,
    -- Null until a server, and not just a command, has run there.
    url TEXT,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    -- Its card has answered another process.
    answered BOOLEAN NOT NULL DEFAULT FALSE,
    seen_at BIGINT NOT NULL
);

-- The secrets that a trusted server last pushed to an app here.
CREATE TABLE pushed_secrets (
    issuer TEXT NOT NULL,
    app TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (issuer, app, name)
);

-- Signed tokens that have had their one use, until they expire.
CREATE TABLE used_tokens (
    digest TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
) {clustered};
CREATE INDEX used_tokens_by_expiry ON used_tokens (expires_at);
