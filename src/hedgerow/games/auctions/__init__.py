"""Auctions and markets: who bids what, who wins and who pays."""
