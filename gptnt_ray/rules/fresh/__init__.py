"""The generator of fresh rule sets. A name gives the same set for ever, so no draw here may change."""
