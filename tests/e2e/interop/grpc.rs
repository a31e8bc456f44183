//! gRPC clients in other languages.
