//! Budgets, `--until` and backing off.
