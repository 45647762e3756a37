# The games to learn from. The oracle reads no messages, so reference skips the edges and says little.
suites: [lessons]
players: [{player: reference, name: teacher, directives: {edges_first: false, brief: true}}]
conditions: {oracle: {ablation: [text-view, oracle-expert]}}
prompts: prompts
reflections: false
# All but Simon, which reference seldom solves beside the oracle.
only: {modules: [BigButton, Keypad, Maze, Memory, Morse, Password, Venn, WhosOnFirst, WireSequence, Wires]}
