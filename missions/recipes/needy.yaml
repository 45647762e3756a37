# Two ordinary modules and a needy one. This seed is the first that draws six such bombs, with each needy type
# twice and at least ten of the others.
generator:
  seed: 1740
  num_seeds_per_mission: 6
  config:
    time_limit: 300
    allow_back_placement: false
    n_modules_min: 3
    n_modules_max: 3
    sample_from_modules: true
    allow_repeat_module: false
    excluded_modules: []
