"""Our output folder: its names and sidecars, export and import."""
