"""What the services share: specs, settings, the artifact store, the database and job state."""
