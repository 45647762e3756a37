# @package player
# Needs ANTHROPIC_API_KEY and the `anthropic` extra.
identity: {display_name: Claude Sonnet 4.6, organisation: Anthropic, is_os_model: false, url: null}

capabilities:
  player_name: claude-sonnet-4-6
  tokens_per_image: 424  # GPTNT's figure
  thinking_method: thinking-out-loud
  structured_output_mode: null
  interaction_location_method: set-of-marks
  usage_limits: {input_tokens_limit: 200000, output_tokens_limit: 64000}

action_predictor:
  agent:
    model:
      _target_: pydantic_ai.models.anthropic.AnthropicModel
      model_name: claude-sonnet-4-6
    model_settings:
      thinking: false
      extra_headers: {anthropic-version: "2023-06-01"}  # later versions of the API take no temperature
