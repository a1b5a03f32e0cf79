"""Records as one web page: what is wrong or unusual, and then a tree with a map for each tensor."""
