"""The learned methods, as the catalog lists them."""

from hotrank.learn.adjusted import ADJUSTED
from hotrank.learn.lambdamart import LAMBDAMART
from hotrank.learn.svmrank import SVMRANK

LEARNED = (ADJUSTED, SVMRANK, LAMBDAMART)
