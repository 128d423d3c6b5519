//! The workspace's features, on a real engine and real databases.

mod apps;
