"""The module types, one file each."""
