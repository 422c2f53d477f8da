"""Static solution concepts of games in table form."""
