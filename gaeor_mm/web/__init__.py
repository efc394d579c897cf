"""The local page of ``gaeor serve``."""
