"""The invarlab client, command line and embedded stack."""
