# The shipped recipe `training`, on as many seeds as two cores can learn from in under an hour.
generator:
  seed: 0
  num_seeds_per_mission: 26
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
