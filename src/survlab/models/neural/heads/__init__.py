"""What each network's outputs stand for: its labels, its loss and its curves."""
