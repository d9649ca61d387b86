"""One file for each family of metrics: signature, docstring and formula side by side."""
