"""What collections, stimulus sets and studies have in common: each is a job."""
