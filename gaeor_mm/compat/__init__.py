"""Work-arounds for MMEngine 0.10.7 and MMPretrain 1.2.0.

Each has its test in ``tests/test_compat.py``. ``imports`` and ``patches`` load nothing heavy.
"""
