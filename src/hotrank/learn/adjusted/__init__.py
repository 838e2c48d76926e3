"""`adjusted`: approvals over those expected, given who saw an item and where."""
