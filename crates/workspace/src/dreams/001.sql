CREATE TABLE dream_settings (
    person TEXT PRIMARY KEY REFERENCES people,
    settings TEXT NOT NULL
);

-- A pass. Its id and its status are its run's.
CREATE TABLE dreams (
    id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    person TEXT NOT NULL REFERENCES people,
    -- As they were when it began.
    settings TEXT NOT NULL,
    stage TEXT NOT NULL,
    report TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX dreams_by_person ON dreams (person, created_at, id);

CREATE TABLE dream_proposals (
    id TEXT PRIMARY KEY,
    dream_id TEXT NOT NULL REFERENCES dreams ON DELETE CASCADE,
    person TEXT NOT NULL REFERENCES people,
    scope TEXT NOT NULL,
    holder TEXT NOT NULL,
    path TEXT NOT NULL,
    -- The target's version and text that the change starts from, and the text that it leads to. 0 and null mean no file.
    version BIGINT NOT NULL,
    old_text TEXT,
    new_text TEXT,
    lesson TEXT NOT NULL,
    reason TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    -- A person changed the text after it was replayed.
    edited BOOLEAN NOT NULL DEFAULT FALSE,
    -- Its person has shown it to the admins.
    offered BOOLEAN NOT NULL DEFAULT FALSE,
    decided_by TEXT REFERENCES people,
    created_at BIGINT NOT NULL
);
CREATE INDEX dream_proposals_by_dream ON dream_proposals (dream_id);
CREATE INDEX dream_proposals_by_person ON dream_proposals (person, created_at, id);
CREATE INDEX dream_proposals_offered ON dream_proposals (created_at, id) WHERE offered;

-- Quotations and replays go when their thread is deleted.
CREATE TABLE dream_evidence (
    proposal_id TEXT NOT NULL REFERENCES dream_proposals ON DELETE CASCADE,
    position BIGINT NOT NULL,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    voice TEXT NOT NULL,
    outside BOOLEAN NOT NULL,
    quote TEXT NOT NULL,
    PRIMARY KEY (proposal_id, position)
);
CREATE INDEX dream_evidence_by_run ON dream_evidence (run_id);

CREATE TABLE dream_replays (
    proposal_id TEXT NOT NULL REFERENCES dream_proposals ON DELETE CASCADE,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    request TEXT NOT NULL,
    recorded_answer TEXT NOT NULL,
    -- Null until it has been played.
    result TEXT,
    PRIMARY KEY (proposal_id, run_id)
);
CREATE INDEX dream_replays_by_run ON dream_replays (run_id);

CREATE TABLE run_scores (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    score DOUBLE PRECISION NOT NULL,
    comment TEXT NOT NULL,
    PRIMARY KEY (run_id, name)
);
