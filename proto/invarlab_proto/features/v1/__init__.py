"""Version 1; `make stubs` writes the modules from the .proto file."""
