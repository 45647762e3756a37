schema_version: 4
submission_id: 2026-03-04_reference_62248529_mine@1
measured:
  suite_name: mine
  suite_revision: 1
  suite_digest: c425cdd689ce2046370d7127454ec533
submitter:
  name: 'Tests: é'
  contact: '007'
  affiliation: null
players:
- role: defuser
  capabilities:
    player_name: reference
    player_type: ai
    thinking_method: thinking-out-loud
    structured_output_mode: null
    include_schema_in_instructions: true
    max_observations_per_request: 16
    usage_limits:
      cost_limit: null
      request_limit: 50
      tool_calls_limit: null
      input_tokens_limit: null
      output_tokens_limit: null
      total_tokens_limit: null
      per_request_input_tokens_limit: null
      count_tokens_before_request: false
    image_dimensions:
      width: 640
      height: 480
    tokens_per_image: 0
    interaction_location_method: set-of-marks
    coordinate_mode: absolute
    coordinate_scale: null
    preserve_last_frame_for_n_turns: 1
    enable_nobf_generation: true
  identity:
    display_name: Reference
    organisation: gptnt_ray
    is_os_model: true
    url: null
  fingerprint: 62248529b2e2a19b40f6f824e18f3366
- role: expert
  capabilities:
    player_name: reference
    player_type: ai
    thinking_method: thinking-out-loud
    structured_output_mode: null
    include_schema_in_instructions: true
    max_observations_per_request: 16
    usage_limits:
      cost_limit: null
      request_limit: 50
      tool_calls_limit: null
      input_tokens_limit: null
      output_tokens_limit: null
      total_tokens_limit: null
      per_request_input_tokens_limit: null
      count_tokens_before_request: false
    image_dimensions:
      width: 640
      height: 480
    tokens_per_image: 0
    interaction_location_method: set-of-marks
    coordinate_mode: absolute
    coordinate_scale: null
    preserve_last_frame_for_n_turns: 1
    enable_nobf_generation: true
  identity:
    display_name: Reference
    organisation: gptnt_ray
    is_os_model: true
    url: null
  fingerprint: 62248529b2e2a19b40f6f824e18f3366
- role: expert
  capabilities:
    player_name: test-expert
    player_type: ai
    thinking_method: inner-monologue
    structured_output_mode: native
    include_schema_in_instructions: true
    max_observations_per_request: 16
    usage_limits:
      cost_limit: null
      request_limit: 50
      tool_calls_limit: null
      input_tokens_limit: 200000
      output_tokens_limit: 64000
      total_tokens_limit: null
      per_request_input_tokens_limit: null
      count_tokens_before_request: false
    image_dimensions:
      width: 640
      height: 480
    tokens_per_image: 200
    interaction_location_method: set-of-marks
    coordinate_mode: absolute
    coordinate_scale: null
    preserve_last_frame_for_n_turns: 1
    enable_nobf_generation: true
    model_settings:
      max_tokens: 1000
      temperature: 0.6
  identity:
    display_name: Test Expert
    organisation: gptnt_ray
    is_os_model: false
    url: null
  fingerprint: 8ededf6d5b9508c4b6cd645f61598712
provenance:
  gptnt_version: 0.1.0+gptnt.ray
  release_commit: null
  release_tag: null
  release_protected_content_digest: null
  protected_content_digest: null
  protected_content_modified: null
run_date: '2026-03-04T23:59:00Z'
gptnt_ray:
  format_version: 1
  version: 0.1.0
  backend: simulator
  clock: step
  privileged: true
  setups:
  - setup_id: a2e5aa963fe9b5b5a2b9508a30b8fa33
    expert_fingerprint: 62248529b2e2a19b40f6f824e18f3366
    privileged: true
    ingredients:
      scheme: 1
      suite:
      - mine
      - 1
      - c425cdd689ce2046370d7127454ec533
      rules: 1b3ce59651b7789c4e91065b960dbdc0
      backend:
      - simulator
      - 1
      clock: step
      defuser:
        version: 1
        fingerprint: 62248529b2e2a19b40f6f824e18f3366
        model:
          _target_: gptnt_ray.players.ReferencePlayer
      expert:
        version: 1
        fingerprint: 62248529b2e2a19b40f6f824e18f3366
        model:
          _target_: gptnt_ray.players.ReferencePlayer
  - setup_id: cba61814db421f421bdcbbe5f42670af
    expert_fingerprint: 8ededf6d5b9508c4b6cd645f61598712
    privileged: true
    ingredients:
      scheme: 1
      suite:
      - mine
      - 1
      - c425cdd689ce2046370d7127454ec533
      rules: 1b3ce59651b7789c4e91065b960dbdc0
      backend:
      - simulator
      - 1
      clock: step
      defuser:
        version: 1
        fingerprint: 62248529b2e2a19b40f6f824e18f3366
        model:
          _target_: gptnt_ray.players.ReferencePlayer
      expert:
        version: 1
        fingerprint: 8ededf6d5b9508c4b6cd645f61598712
        model:
          _target_: pydantic_ai.Agent
          model:
            _target_: gptnt_ray.players.DummyExpertModel
        input_tokens_limit: 200000
        prompts: 4919ac3b650a3e9d8bf0637507f5fdca
        manual: cf83fc070a9a523b01b11fd39d655d71
