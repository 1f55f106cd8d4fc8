"""The Open Inference Protocol, under /v2, with binary tensors."""
