//! Child processes that are bounded and die with qcrd.
