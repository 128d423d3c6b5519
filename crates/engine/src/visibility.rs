//! Who may read what in a thread, as conditions for SQL. Each argument is the name of a table or a value in the query.

/// Whether a person owns a thread or has written in it. They may then read its shared runs, and write in it again.
#[macro_export]
macro_rules! takes_part_in {
    ($thread:literal, $person:literal) => {
        concat! {
            "(", $thread, ".owner = ", $person,
            " OR EXISTS (SELECT 1 FROM thread_guests WHERE thread_id = ", $thread, ".id AND person = ", $person, "))"
        }
    };
}

/// Whether a run may be sent to the model of a later one, which has this audience and requester. A private run reaches
/// only private runs of the same person.
macro_rules! is_known_to {
    ($run:literal, $audience:literal, $requester:literal) => {
        concat! {
            "(", $run, ".audience = 'shared' OR ",
            $run, ".audience = ", $audience, " AND ", $run, ".requester = ", $requester, ")"
        }
    };
}
pub(crate) use is_known_to;
