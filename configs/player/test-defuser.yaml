# @package player
# Turns the bomb over and then clicks mark A, whatever it sees.
identity: {display_name: Test Defuser, organisation: gptnt_ray, is_os_model: false, url: null}

capabilities:
  player_name: test-defuser
  thinking_method: inner-monologue
  structured_output_mode: native
  interaction_location_method: set-of-marks
  tokens_per_image: 200
  usage_limits: {input_tokens_limit: 200000, output_tokens_limit: 64000}

action_predictor:
  agent:
    model:
      _target_: gptnt_ray.players.DummyDefuserModel
