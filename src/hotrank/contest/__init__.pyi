from . import jiayuan as jiayuan
from .study import PUBLISHED as PUBLISHED
from .study import Reproduction as Reproduction
from .study import reproduce as reproduce
from .workflow import evaluate as evaluate
from .workflow import labels as labels
from .workflow import ranks as ranks
from .workflow import split as split
