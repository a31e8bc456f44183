//! The built-in tools of qcr.
