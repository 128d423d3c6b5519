//! How the inbox and the outbox stand, for metrics.

use switchboard_engine::telemetry::Gauge;

/// This crate's gauges.
pub const GAUGES: &[Gauge] = &[
    Gauge {
        name: "inbox_depth",
        help: "Events from platforms that have not been read",
        query: "SELECT COUNT(*) FROM (SELECT 1 FROM inbox WHERE due_at IS NOT NULL ORDER BY lane LIMIT 100000) unread",
    },
    Gauge {
        name: "inbox_age_seconds",
        help: "How long ago the oldest of those came",
        query: "SELECT {now} - MIN(created_at)
                FROM (SELECT created_at FROM inbox WHERE due_at IS NOT NULL ORDER BY lane LIMIT 100000) unread",
    },
    Gauge {
        name: "outbox_depth",
        help: "Messages that wait to be sent, or to be looked for",
        query: "SELECT COUNT(*) FROM (SELECT 1 FROM outbox WHERE due_at IS NOT NULL ORDER BY lane LIMIT 100000) unsent",
    },
    Gauge {
        name: "outbox_age_seconds",
        help: "How long ago the oldest of those was queued",
        query: "SELECT {now} - MIN(queued_at)
                FROM (SELECT queued_at FROM outbox WHERE due_at IS NOT NULL ORDER BY lane LIMIT 100000) unsent",
    },
    Gauge {
        name: "outbox_undelivered",
        help: "Messages that failed, or may not have arrived, and were not sent again",
        query: "SELECT COUNT(CASE WHEN state IN ('failed', 'unknown') AND NOT is_draft THEN 1 END)
                FROM (SELECT state, is_draft FROM outbox WHERE error IS NOT NULL ORDER BY id DESC LIMIT 100000) troubled",
    },
];
