"""The function that runs each kind of step."""

# By name, so that a worker is up at once and a quick step does not wait for heavy imports.
STEP_KINDS = {
    "import_collection": "invarlab_analysis.studies.imports:import_collection",
    "import_model": "invarlab_analysis.studies.imports:import_model",
    "import_recording": "invarlab_analysis.populations.recordings:import_recording",
    "plan_stimulus_set": "invarlab_analysis.studies.planning:plan_stimulus_set",
    "plan_unit_study": "invarlab_analysis.studies.planning:plan_unit_study",
    "stimulus_set": "invarlab_analysis.studies.stimuli:make_stimulus_set",
    "pixels": "invarlab_analysis.studies.analyses:run_pixels",
    "feature_image": "invarlab_analysis.studies.feature_images:find_feature_image",
    "feature_comparison": "invarlab_analysis.studies.feature_images:compare_feature_images",
    "network": "invarlab_analysis.studies.analyses:run_network",
    "neurons": "invarlab_analysis.studies.recorded:run_neurons",
    "summary": "invarlab_analysis.studies.summary:summarise",
    "inspection": "invarlab_analysis.inspection:inspect_unit",
    "plan_population_study": "invarlab_analysis.populations.planning:plan_population_study",
    "baselines": "invarlab_analysis.populations.measuring:measure_baselines",
    "population_network": "invarlab_analysis.populations.measuring:measure_network",
    "features": "invarlab_analysis.populations.features:write_features",
    "refuse": "invarlab_analysis.populations.planning:refuse",
    "conclude": "invarlab_analysis.populations.planning:conclude",
    "population_summary": "invarlab_analysis.populations.summary:summarise",
    "plan_sweep": "invarlab_analysis.sweeps.planning:plan_sweep",
    "conclude_sweep": "invarlab_analysis.sweeps.planning:conclude_sweep",
    "sweep_summary": "invarlab_analysis.sweeps.summary:summarise",
    "dry_run": "invarlab_analysis.dry_run:estimate",
}
