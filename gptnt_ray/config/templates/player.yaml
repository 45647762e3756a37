# @package player
# Fill in each ???, name the player in a manifest, and run: gptnt-ray doctor MANIFEST --live
defaults:
  - _self_

# Credit for tables and leaderboards. It never reaches the model.
identity:
  display_name: ???  # such as "Qwen3.5 (27B)"
  organisation: ???  # who made the model
  is_os_model: false  # are its weights open?
  url: null  # a page about it

capabilities:
  player_name: "@NAME@"  # its name in results; keep it the same as this file's
  # Claude 5.5 needs inner-monologue: asked for its reasoning in the reply, it may refuse.
  thinking_method: thinking-out-loud  # or inner-monologue, for the provider's own reasoning channel
  structured_output_mode: null  # with inner-monologue, also prompted, native or tool
  include_schema_in_instructions: true  # show the commands' JSON schema
  interaction_location_method: set-of-marks  # or coordinates
  # coordinate_mode: normalised  # coordinates from 0 to coordinate_scale, in place of pixels
  # coordinate_scale: 1000
  # image_dimensions: {width: 640, height: 480}  # measure tokens_per_image again after a change
  usage_limits:
    input_tokens_limit: 200000  # the context window, less max_tokens; old turns are dropped to fit
    output_tokens_limit: 64000  # for the record; max_tokens below is what limits a reply

action_predictor:
  agent:
    # A hosted model, as provider:model, such as anthropic:claude-sonnet-4-6.
    model: ???
    # For your own server, or any provider file, write this in its place:
    # model:
    #   _target_: pydantic_ai.models.openai.OpenAIChatModel
    #   model_name: the-name-that-the-server-knows
    #   provider: vllm  # only if you use no provider file; it needs VLLM_BASE_URL, and reads VLLM_API_KEY
    # model_settings:
    #   max_tokens: 1000  # reasoning counts against it
    #   temperature: 0.6  # null for a model that takes none, such as Claude 5 or Gemini 3.6, and later ones
    #   thinking: false  # or minimal, low, medium, high, xhigh
