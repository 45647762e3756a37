# gptnt-ray arena examples/ablations.yaml players=[YOUR_MODEL]
# gptnt-ray report output/ablations
# As it stands it needs no key: test-defuser is a mock model that never wins.
suites: [single-self-sync]
players: [test-defuser]
only: {seeds: [234], limit: 2}
conditions:
  normal: {}
  text-view: {ablation: text-view}
  oracle-expert: {ablation: oracle-expert}
  both: {ablation: [text-view, oracle-expert]}
  solo: {ablation: solo}
