"""The learned methods, as the catalog lists them."""

from hotrank.learn.adjusted import ADJUSTED

LEARNED = (ADJUSTED,)
