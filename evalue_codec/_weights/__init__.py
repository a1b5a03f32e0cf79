"""`load_into`: the weights of a file or a folder, read straight into the tensors that a program has."""
