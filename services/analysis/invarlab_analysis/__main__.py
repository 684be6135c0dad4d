"""`python -m invarlab_analysis` runs a worker."""

if __name__ == "__main__":
    from invarlab_analysis.worker import app

    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", "--loglevel=INFO", *alone])
