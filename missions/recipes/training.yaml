# One-module bombs to train on: each of the 11 module types on 100 seeds, of which no shipped suite uses any.
generator:
  seed: 0
  num_seeds_per_mission: 100
  seed_range: [10000, 999999]
  leave_out: official
  config:
    time_limit: null
    allow_back_placement: false
    n_modules_min: 1
    n_modules_max: 1
    sample_from_modules: false
    allow_repeat_module: false
    min_optional_widgets: 1
    max_optional_widgets: 5
