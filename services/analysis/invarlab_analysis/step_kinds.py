"""The function that runs each kind of step."""

# By name, so that a worker is up at once and a quick step does not wait for heavy imports.
STEP_KINDS = {
    "import_collection": "invarlab_analysis.studies.collection:import_collection",
    "plan_stimulus_set": "invarlab_analysis.studies.planning:plan_stimulus_set",
    "plan_unit_study": "invarlab_analysis.studies.planning:plan_unit_study",
    "stimulus_set": "invarlab_analysis.studies.stimuli:make_stimulus_set",
    "pixel_control": "invarlab_analysis.studies.pixel_control:run_pixel_control",
    "pixel_clustering": "invarlab_analysis.studies.embeddings:cluster_pixels",
    "feature_image": "invarlab_analysis.studies.feature_images:find_feature_image",
    "feature_comparison": "invarlab_analysis.studies.feature_images:compare_feature_images",
    "network": "invarlab_analysis.studies.analyses:run_network",
    "summary": "invarlab_analysis.studies.summary:summarise",
}
