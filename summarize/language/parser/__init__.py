"""The dependency parser that compression uses."""
