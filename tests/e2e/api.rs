//! What the gRPC API offers to outside authors.
