"""The neural networks. They train under JAX and predict in NumPy, so importing this package does not import JAX."""

__all__: list[str] = []
