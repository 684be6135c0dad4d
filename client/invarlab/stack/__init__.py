"""The embedded stack: all four services on loopback, with their data in one home folder."""
