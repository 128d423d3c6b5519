//! An agent server: one durable agent in front of all your apps.
