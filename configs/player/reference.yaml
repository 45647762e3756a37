# @package player
# The scripted player. It is handed what is in view as data, so its games are marked as privileged.
identity: {display_name: Reference, organisation: gptnt_ray, is_os_model: true, url: null}

capabilities:
  player_name: reference
  thinking_method: thinking-out-loud
  structured_output_mode: null
  interaction_location_method: set-of-marks
  usage_limits: {input_tokens_limit: null, output_tokens_limit: null}

script:
  _target_: gptnt_ray.players.ReferencePlayer
