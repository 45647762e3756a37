# @package _global_
# One-module bombs in turns, with every Defuser and every Expert.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: single-pairwise-sync
  revision: 2
  manual_rule_seed: 1764
  modality: [vision, language]
  missions_path: missions/single_module
  defuser_protocol: {role: defuser, communication_style: sync, is_playing_alone: false, include_manual: false}
  expert_protocol: {role: expert, communication_style: sync, is_playing_alone: false, include_manual: true}
  matchup: {pairing_type: pairwise}
