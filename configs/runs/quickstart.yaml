# The scripted player defuses one bomb of each of the 11 module types. It needs no key.
suites: [single-self-sync]
players:
  - player: reference
only:
  seeds: [234]
