"""Applied state, the record of changes, and what is concluded from them."""
