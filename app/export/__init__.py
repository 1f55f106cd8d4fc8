"""A model as an ONNX file. Each stage has a table from its classes to their formulas.

The tables go by exact class, so that a subclass is never exported as its parent.
"""
