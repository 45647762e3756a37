# gptnt-ray arena examples/arena.yaml
# The first condition is the baseline. Put a model on the roster, and the instructions go into its prompt.
suites: [single-self-sync]
players: [reference]
only: {modules: [Keypad, Memory]}
conditions:
  stock: {}
  careful: {instructions: Check the edges first and read back before acting.}
  careless: {instructions: {defuser: Skip the edges and just guess.}}
