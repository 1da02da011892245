"""Generated protobuf messages and gRPC stubs of the `turnkeep.v1` API."""
