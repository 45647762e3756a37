"""The driver's share of the limits: each endpoint's quota, and the budget."""
