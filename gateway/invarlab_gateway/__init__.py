"""The REST gateway: it validates, stores, enqueues and serves."""
