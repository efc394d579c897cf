"""All of ``gaeor fit``: frozen features, and a classifier that is solved from them."""
