from gptnt_ray.cli.main import main

main()
