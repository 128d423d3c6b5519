-- A page of one caller's tasks, the latest first, each with how many there are in all.
WITH tasks AS (
    SELECT r.id, r.thread_id, COALESCE(r.finished_at, r.created_at) AS at,
           CASE WHEN r.status = 'done' THEN 'completed'
                WHEN r.status = 'failed' THEN 'failed'
                WHEN r.status = 'stopped' THEN 'canceled'
                WHEN r.status = 'waiting' AND EXISTS (
                    SELECT 1 FROM questions q WHERE q.thread_id = t.id AND q.answer IS NULL AND q.expires_at > {now}
                ) THEN 'input-required'
                ELSE 'working' END AS state
    FROM threads t JOIN runs r ON r.thread_id = t.id
    WHERE t.owner = $1 AND t.app = $2 AND t.id LIKE $3 || '%' AND t.id = COALESCE($4, t.id)
      AND r.kind = 'turn' AND r.surface = 'a2a'
), matching AS (
    SELECT id, thread_id, at, COUNT(*) OVER () AS total FROM tasks WHERE state = COALESCE($5, state) AND at >= $6
)
SELECT id, thread_id, at, total FROM matching WHERE (at, id) < ($7, $8) ORDER BY at DESC, id DESC LIMIT $9
