"""Studies of whole response patterns: features, pattern invariance and RSA."""
