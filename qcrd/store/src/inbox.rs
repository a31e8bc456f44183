//! Finished and failed work that nobody has seen.
