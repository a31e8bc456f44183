//! A2A tasks.
