-- What a person's browser tab shows. A client that names no tab has the tab ''.
CREATE TABLE application_state (
    person TEXT NOT NULL REFERENCES people,
    tab TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (person, tab, key)
);

-- The tab that a thread's last message came from, and a path that its agent wants that tab to open.
CREATE TABLE thread_tabs (
    thread_id TEXT PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    person TEXT NOT NULL REFERENCES people,
    tab TEXT NOT NULL,
    navigate_to TEXT,
    navigate_by BIGINT
) {clustered};
CREATE INDEX thread_tabs_navigating ON thread_tabs (person, tab) WHERE navigate_to IS NOT NULL;
