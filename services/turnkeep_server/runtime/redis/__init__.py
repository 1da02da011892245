"""What the Redis stores share: connections, errors and the keyspace."""
