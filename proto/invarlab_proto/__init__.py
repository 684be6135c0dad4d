"""The gRPC contracts, and the plumbing that both of their ends share."""
