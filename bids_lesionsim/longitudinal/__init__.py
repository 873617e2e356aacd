"""How much each structure of one person changed between visits."""
