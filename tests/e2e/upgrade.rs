//! Upgrades, and running as a service.
