# @package player
# Needs OPENAI_API_KEY.
identity: {display_name: GPT-6.2 Sol, organisation: OpenAI, is_os_model: false, url: null}

capabilities:
  player_name: gpt-6-2-sol
  tokens_per_image: 383  # GPTNT's figure for GPT-5.2
  thinking_method: inner-monologue
  structured_output_mode: prompted
  interaction_location_method: set-of-marks
  usage_limits: {input_tokens_limit: 400000, output_tokens_limit: 128000}

action_predictor:
  agent:
    model:
      _target_: pydantic_ai.models.openai.OpenAIResponsesModel
      model_name: gpt-6.2-sol
    model_settings:
      thinking: low  # it always reasons
      max_tokens: 8000  # reasoning counts against it
      temperature: null  # this model refuses the setting
