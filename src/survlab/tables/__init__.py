"""Tables as people save them: reading files and cells, and writing text that stays text."""
