"""Values and files as people look at them: as a tree of text, or as a web page."""
