"""What each version of the formats wrote, in a folder named by its number. `save.py` makes the current one."""
