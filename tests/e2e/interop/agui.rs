//! @ag-ui/client.
