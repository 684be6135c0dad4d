"""The stimulus recipe, from posed meshes to stored sets. docs/stimuli.md describes it."""
