# @package player
identity: {display_name: SmolLM2 135M, organisation: Hugging Face, is_os_model: true, url: null}

capabilities:
  player_name: smollm2
  thinking_method: thinking-out-loud
  structured_output_mode: null
  include_schema_in_instructions: false
  interaction_location_method: set-of-marks
  enable_nobf_generation: false # the games to learn from hold no feedback on a bad reply
  usage_limits: {input_tokens_limit: 1800, output_tokens_limit: 160}

action_predictor:
  agent:
    model: {_target_: pydantic_ai.models.openai.OpenAIChatModel, model_name: smollm2}
    model_settings: {max_tokens: 160, temperature: 0}
