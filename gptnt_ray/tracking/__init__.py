"""Report a run to Weights & Biases and to OpenTelemetry. The run folder stays the record."""
