"""`type=`: one pass over a decoded value, compiled once from the annotation. Imported on first use."""

from .dispatch import Dispatcher

check_for = Dispatcher.check_for
