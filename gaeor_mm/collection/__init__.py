"""A collection of leaves, in plain PyTorch and NumPy: all of ``gaeor fit``, ``add`` and ``edit``.

An ``Extractor`` turns leaves into vectors, a ``Gallery`` keeps those that were learned, and a
``Head`` is fitted to the gallery. Nothing here imports MMPretrain, which takes seconds.
"""
