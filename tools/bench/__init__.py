"""The benchmark: public functions with default options, beside each peer at its best."""
