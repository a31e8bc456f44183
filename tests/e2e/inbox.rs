//! The inbox and notifications.
