"""Dense tensors, to and from other libraries. Importing one of these modules imports its library."""
