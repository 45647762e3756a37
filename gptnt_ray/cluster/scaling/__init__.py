"""Growing and shrinking a cluster that has an autoscaler."""
