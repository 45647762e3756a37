# @package _global_
# One Wires bomb in turns, for every pair of players: a quick first try.
defaults:
  - /manual@suite.manual_profile: vanilla
  - _self_

suite:
  name: one-wires-sync
  revision: 1
  manual_rule_seed: 1
  modality: [vision, language]
  missions_path: missions/one_wires
  defuser_protocol: {role: defuser, communication_style: sync, is_playing_alone: false, include_manual: false}
  expert_protocol: {role: expert, communication_style: sync, is_playing_alone: false, include_manual: true}
  matchup: {pairing_type: pairwise}
