//! The terminal interface of qcr.
