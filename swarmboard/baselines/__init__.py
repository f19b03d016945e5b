"""The methods that the headline systems are compared with."""
