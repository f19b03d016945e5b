"""Tables and plots made from run folders alone."""
