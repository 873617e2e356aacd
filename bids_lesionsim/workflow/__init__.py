"""Tasks that are locked, recorded and resumed. It knows nothing of brains."""
