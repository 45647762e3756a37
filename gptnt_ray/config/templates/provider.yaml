# @package player.action_predictor.agent.model
# Choose it on a roster entry: {player: NAME, provider: @NAME@}
provider:
  _target_: pydantic_ai.providers.openai.OpenAIProvider
  base_url: http://127.0.0.1:8000/v1  # any OpenAI-compatible server; the address ends in /v1
  api_key: none  # if it has one, ${oc.env:MY_SERVER_KEY} takes it from the environment or a .env file
