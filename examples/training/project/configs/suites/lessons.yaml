# @package _global_
defaults: [single-self-sync, _self_]
suite: {name: lessons, revision: 1, missions_path: missions/lessons}
