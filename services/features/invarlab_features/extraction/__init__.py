"""Read-outs of any network's layers: a zoo model, a checkpoint or an ONNX file."""
