"""What nobody announced: each module reads reports, remembers a little, and notes the changes that it sees."""
