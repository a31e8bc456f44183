//! The qcr daemon: sessions behind a gRPC socket.
