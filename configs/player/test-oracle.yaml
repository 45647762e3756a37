# @package player
# Always takes the magic action. It needs a suite with allow_magic_actions.
identity: {display_name: Test Oracle, organisation: gptnt_ray, is_os_model: false, url: null}

capabilities:
  player_name: test-oracle
  thinking_method: inner-monologue
  structured_output_mode: native
  interaction_location_method: set-of-marks
  tokens_per_image: 200
  usage_limits: {input_tokens_limit: 200000, output_tokens_limit: 64000}

action_predictor:
  agent:
    model:
      _target_: gptnt_ray.players.MagicDefuserModel
