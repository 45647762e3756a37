"""`python -m gptnt_ray` is the `gptnt-ray` command."""

from gptnt_ray.cli.main import main

main()
