"""`python -m invarlab_analysis` runs a worker."""

if __name__ == "__main__":
    import os

    from invarlab_core.scratch import scratch_folder
    from invarlab_core.startup import read_settings

    with scratch_folder(read_settings().scratch) as folder:
        # The pool's processes count into files there. It must be set before the library loads.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        from invarlab_analysis.lifecycle import run_worker

        run_worker()
