# @package _global_
# Bombs of three or four modules in real time. Each player is its own partner.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: multi-self-async
  revision: 2
  manual_rule_seed: 1764
  modality: [vision, language]
  missions_path: missions/multiple_module_n
  defuser_protocol: {role: defuser, communication_style: async, is_playing_alone: false, include_manual: false}
  expert_protocol: {role: expert, communication_style: async, is_playing_alone: false, include_manual: true}
  matchup: {pairing_type: with_self}
