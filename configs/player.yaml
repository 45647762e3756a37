# The base of every player. A file in player/ is merged over it, and then one in player/provider/.
# A value of ??? must be given by the player's own file.
defaults:
  - _self_
  - player: ???
  - player/provider: null

player:
  identity:
    display_name: ???
    organisation: ???
    is_os_model: ???
    url: ???

  capabilities:
    player_name: ???
    player_type: ai
    thinking_method: ???
    structured_output_mode: ???
    interaction_location_method: ???
    preserve_last_frame_for_n_turns: 1
    enable_nobf_generation: true
    usage_limits:
      input_tokens_limit: ???
      output_tokens_limit: ???

  action_predictor:
    agent:
      _target_: pydantic_ai.Agent
      retries: 0
      end_strategy: early
      model: ???
      model_settings:
        max_tokens: 1000
        temperature: 0.6
