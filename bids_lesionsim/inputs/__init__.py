"""Reading and checking users' BIDS datasets."""
