# The official one-module set: each of the 11 module types on ten seeds.
generator:
  seed: 10
  num_seeds_per_mission: 10
  config:
    time_limit: null
    allow_back_placement: false
    n_modules_min: 1
    n_modules_max: 1
    sample_from_modules: false
    allow_repeat_module: false
    min_optional_widgets: 1
    max_optional_widgets: 5
