//! The A2A clients of the JavaScript SDK.
