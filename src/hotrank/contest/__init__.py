"""All that is particular to the 2011 Jiayuan dating contest: its files, and its published study."""

import lazy_loader

# The reader and the learners import `jiayuan`, which must not bring the verbs with it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
