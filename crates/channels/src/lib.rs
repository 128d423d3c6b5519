//! The inbox, the outbox, and chat platforms behind one trait.
