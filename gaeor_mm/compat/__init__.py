"""Every work-around for MMEngine 0.10.7 and MMPretrain 1.2.0, and every use of their private names.

Each has its test in ``tests/test_compat.py``. ``imports`` and ``patches`` load nothing heavy.
"""
