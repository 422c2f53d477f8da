"""Firms that compete in price or quantity, alone or in coalitions."""
