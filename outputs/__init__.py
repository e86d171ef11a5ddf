"""Writing results, and reading them back."""

from .tables import read_table

__all__ = ["read_table"]
