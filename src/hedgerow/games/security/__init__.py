"""Security games: a defender spreads a few patrols over many targets, and an attacker picks one."""
