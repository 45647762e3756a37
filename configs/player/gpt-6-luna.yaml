# @package player
# Needs OPENAI_API_KEY.
identity: {display_name: GPT-6 Luna, organisation: OpenAI, is_os_model: false, url: null}

capabilities:
  player_name: gpt-6-luna
  tokens_per_image: 383  # GPTNT's figure for GPT-5.2
  thinking_method: thinking-out-loud
  structured_output_mode: null
  interaction_location_method: set-of-marks
  usage_limits: {input_tokens_limit: 400000, output_tokens_limit: 128000}

action_predictor:
  agent:
    model:
      _target_: pydantic_ai.models.openai.OpenAIResponsesModel
      model_name: gpt-6-luna
    model_settings:
      thinking: false
