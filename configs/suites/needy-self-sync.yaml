# @package _global_
# Bombs of two modules and a needy one, in turns. Each player is its own partner.
defaults:
  - /manual@suite.manual_profile: vanilla_with_needy
  - _self_

suite:
  name: needy-self-sync
  revision: 1
  manual_rule_seed: 1
  modality: [vision, language]
  missions_path: missions/needy
  defuser_protocol: {role: defuser, communication_style: sync, is_playing_alone: false, include_manual: false}
  expert_protocol: {role: expert, communication_style: sync, is_playing_alone: false, include_manual: true}
  matchup: {pairing_type: with_self}
