//! People, apps and runs, exposed as actions.
