"""Rank things by popularity, explainably.

import hotrank

hotrank.compare("log.csv")  # which method works for new viewers
hotrank.backtest("log.csv")  # which hot formula foresees tomorrow's votes
hotrank.rank("log.csv", "wilson", top=10)
hotrank.explain("log.csv", "item-42", method="wilson")
"""

import lazy_loader

# Names load on first use, from the list in __init__.pyi, so that `hotrank --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
