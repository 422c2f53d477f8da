"""Values that explain logged bids, if the bidders learn."""
