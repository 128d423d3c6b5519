-- A client's id is random if it registered, and otherwise the URL of its metadata document.
CREATE TABLE oauth_clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    redirect_uris TEXT NOT NULL,
    secret_digest TEXT,
    -- When it registered, or its document was last fetched.
    seen_at BIGINT NOT NULL,
    -- A client that nobody has ever approved is forgotten.
    was_approved BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX oauth_clients_unapproved ON oauth_clients (seen_at) WHERE NOT was_approved;

-- One consent. Deleting it ends every token that came of it.
CREATE TABLE oauth_grants (
    id TEXT PRIMARY KEY,
    client TEXT NOT NULL REFERENCES oauth_clients,
    person TEXT NOT NULL REFERENCES people,
    -- The id of the app whose endpoint it is for; empty for the root's.
    audience TEXT NOT NULL,
    scope TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    challenge TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When it last yielded tokens; null until its code is redeemed.
    renewed_at BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX oauth_grants_by_person ON oauth_grants (person, created_at);
CREATE INDEX oauth_grants_by_client ON oauth_grants (client);
CREATE INDEX oauth_grants_by_expiry ON oauth_grants (expires_at);

-- Codes, access tokens and refresh tokens, as digests. A used one is kept, so that a second use is recognized.
CREATE TABLE oauth_tokens (
    digest TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES oauth_grants ON DELETE CASCADE,
    kind TEXT NOT NULL,
    scope TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_at BIGINT
) {clustered};
CREATE INDEX oauth_tokens_by_grant ON oauth_tokens (grant_id);
