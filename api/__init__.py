"""The door: names, paths and functions become objects here, once, and only objects travel below."""
