"""Judges of numbered candidates: synthetic, recorded, or a Python function."""
