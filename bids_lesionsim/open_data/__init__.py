"""Open collections to download, and the demo's synthetic people."""
