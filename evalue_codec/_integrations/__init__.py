"""One module for each library whose objects can be stored. None is imported until it is needed."""
