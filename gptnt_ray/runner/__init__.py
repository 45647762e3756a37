"""What the commands do: play, fork, check and package."""
