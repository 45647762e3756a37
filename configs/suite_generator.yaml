# The root under which a suite file is composed.
defaults:
  - _self_
  - suites: ???
