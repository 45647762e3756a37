# @package _global_
# One-module bombs in turns, alone and with no manual.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: single-parametric-sync
  revision: 2
  manual_rule_seed: 1764
  modality: [vision, language]
  missions_path: missions/single_module
  defuser_protocol: {role: defuser, communication_style: sync, is_playing_alone: true, include_manual: false}
  expert_protocol: null
  matchup: {pairing_type: no_expert}
