"""The kernels. A new one is a `listed` `Kernel`; its fields are its options.

A kernel is evaluated in two steps, so that what depends on one row alone is done once:
`left` and `right` prepare rows, and `pair` turns a block of each into kernel values.
"""
