"""The feature service: images in, responses out."""

import os

# ONNX Runtime would report to its makers. It reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
