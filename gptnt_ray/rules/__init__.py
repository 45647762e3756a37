"""Rule sets as data, and the manual that is written from them."""
