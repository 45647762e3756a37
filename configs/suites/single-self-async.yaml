# @package _global_
# One-module bombs in real time. Each player is its own partner.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: single-self-async
  revision: 2
  manual_rule_seed: 1764
  modality: [vision, language]
  missions_path: missions/single_module
  defuser_protocol: {role: defuser, communication_style: async, is_playing_alone: false, include_manual: false}
  expert_protocol: {role: expert, communication_style: async, is_playing_alone: false, include_manual: true}
  matchup: {pairing_type: with_self}
