# A workspace with one intent of each kind. Copy the folder, and run `flowcube plan` in it.
