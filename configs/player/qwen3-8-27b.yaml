# @package player
# Served by vLLM. Set VLLM_BASE_URL, or name a provider file on the roster.
# Start the server with --reasoning-parser qwen3.
identity: {display_name: Qwen3.8 (27B), organisation: Qwen, is_os_model: true, url: "https://huggingface.co/Qwen/Qwen3.8-27B"}

capabilities:
  player_name: qwen3-8-27b
  tokens_per_image: 302  # GPTNT's figure
  thinking_method: inner-monologue
  structured_output_mode: native
  interaction_location_method: set-of-marks
  coordinate_mode: normalised
  coordinate_scale: 1000
  usage_limits: {input_tokens_limit: 257143, output_tokens_limit: 5001}

action_predictor:
  agent:
    model:
      _target_: pydantic_ai.models.openai.OpenAIChatModel
      model_name: Qwen/Qwen3.8-27B
      provider: vllm
    model_settings:
      max_tokens: 5000
      temperature: 1.0
      top_p: 0.95
      extra_body: {top_k: 20, chat_template_kwargs: {enable_thinking: true}}
