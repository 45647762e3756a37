# @package player
# What `Player.create` starts from, for a model that has no profile.
identity: {display_name: Created, organisation: "", is_os_model: false, url: null}

capabilities:
  thinking_method: thinking-out-loud
  structured_output_mode: null
  interaction_location_method: set-of-marks
  usage_limits: {input_tokens_limit: null, output_tokens_limit: null}
