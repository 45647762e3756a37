# A served model on the official one-module missions. scripts/check-learning gives `players` and `serving`.
suites: [single-self-sync@2]
conditions: {oracle: {ablation: [text-view, oracle-expert]}}
prompts: prompts
reflections: false
