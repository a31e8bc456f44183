//! acpx.
