"""One reader for each file format. Files, requests and messages share them."""
