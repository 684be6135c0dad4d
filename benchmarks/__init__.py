"""Each row of `make bench`, beside the script that a lab would otherwise write."""
