"""Run a reader study: create it from a protocol, collect ratings, and release the results."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
