"""The neural networks. They train under JAX and predict in NumPy, so importing this package does not import JAX."""

from forecog.learners.nets.ktmnet import KtmNet
from forecog.learners.nets.span_aed import SpanAed
