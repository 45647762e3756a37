# @package player
# Served by vLLM. Set VLLM_BASE_URL, or name a provider file on the roster.
identity: {display_name: Qwen3.5 (27B), organisation: Qwen, is_os_model: true, url: "https://huggingface.co/Qwen/Qwen3.5-27B"}

capabilities:
  player_name: qwen3-5-27b
  tokens_per_image: 266  # GPTNT's figure
  thinking_method: thinking-out-loud
  structured_output_mode: null
  interaction_location_method: set-of-marks
  coordinate_mode: normalised
  coordinate_scale: 1000
  image_dimensions: {width: 504, height: 504}
  usage_limits: {input_tokens_limit: 126999, output_tokens_limit: 1001}

action_predictor:
  agent:
    model:
      _target_: pydantic_ai.models.openai.OpenAIChatModel
      model_name: Qwen/Qwen3.5-27B
      provider: vllm
    model_settings:
      extra_body: {chat_template_kwargs: {enable_thinking: false}}
