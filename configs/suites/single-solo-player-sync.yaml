# @package _global_
# One-module bombs in turns, alone with the manual.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: single-solo-player-sync
  revision: 2
  manual_rule_seed: 1764
  modality: [vision, language]
  missions_path: missions/single_module
  defuser_protocol: {role: defuser, communication_style: sync, is_playing_alone: true, include_manual: true}
  expert_protocol: null
  matchup: {pairing_type: no_expert}
