//! The SQLite database of qcrd.
